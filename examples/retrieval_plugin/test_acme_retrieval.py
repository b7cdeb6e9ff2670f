import turntrace
from acme_retrieval import retrieval


def test_a_retrieval_is_part_of_its_turn(traces):
    traces.configure(profile="acme")

    with turntrace.interaction(), retrieval(index="docs"), retrieval(index="synonyms"):
        pass

    traces.assert_tree(
        """
        interaction
          retrieval acme.retrieval.index=docs
            retrieval acme.retrieval.index=synonyms
        """,
        "acme.retrieval.index",
    )
