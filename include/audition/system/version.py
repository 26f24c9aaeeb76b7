"""The version of Audition that this process runs."""

from importlib.metadata import version

VERSION = version("audition")
# Each DAG is tagged with this and the version that parsed it, so that Airflow's API can tell it.
VERSION_TAG_PREFIX = "audition-"
