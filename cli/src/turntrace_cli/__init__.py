"""The `turntrace` command. It reads and moves traces, and makes no spans.

Data flows one way: `reading` (files to records) → `tree` (records to turns) → `analysis` (time, usage, faults) →
`views` (text and JSON) → `commands`.
"""
