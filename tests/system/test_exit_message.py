from audition.errors import Fault
from audition.system.exit_message import exit_error


def test_an_exit_message_carries_the_fault():
    error = exit_error(
        'noise\naudition failed: {"fault": "submitter", "code": "invalid_input", '
        '"message": "no head\\nat all"}\n',
        "The job",
    )
    assert error.fault is Fault.SUBMITTER
    assert str(error) == "The job failed: no head\nat all"


def test_a_root_cause_far_above_the_end_is_quoted():
    output = "(Engine) torch.OutOfMemoryError: CUDA out of memory\n" + "  File x\n" * 99
    error = exit_error(f"{output}RuntimeError: See root cause above.\n", "vLLM")
    assert "torch.OutOfMemoryError: CUDA out of memory" in str(error)


def test_neither_a_warning_nor_a_failed_subprocess_hides_the_root_cause():
    output = (
        "(Server) WARNING The limit is low, which can cause `OSError: Too many open files`.\n"
        + "(Server) ERROR subprocess.CalledProcessError: Command 'x' returned 1.\n" * 2
        + "(Server) ERROR RuntimeError: Error raised in subprocess:\n"
        + "(Server) ERROR ModuleNotFoundError: No module named 'absent'\n"
        + "  File x\n" * 9
    )
    message = str(exit_error(output, "vLLM"))
    assert "No module named 'absent'" in message
    assert "open files" not in message


def test_without_an_exit_message_the_output_is_quoted():
    error = exit_error("loading\nSegmentation fault\n", "The job")
    assert error.fault is Fault.PLATFORM
    assert "Segmentation fault" in str(error)
