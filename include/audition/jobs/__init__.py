"""What runs in a subprocess or a pod. Each job is a message with a `run` method.

Workers import these modules only to write the messages, so each `run` imports its own libraries.
"""
