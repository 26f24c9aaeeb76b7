"""What may happen to a submission, how its runs reach Airflow, and its verdict.

`platform` and `cluster` assemble the parts below this one from the settings.
"""
