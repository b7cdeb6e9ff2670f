from tests.export.conftest import box, collector

__all__ = ["box", "collector"]
