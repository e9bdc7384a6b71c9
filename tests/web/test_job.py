"""A run in the background of the page."""

from threading import Event

from consortium import until

from fedomics.errors import StoppedError
from fedomics.web.job import Job


def test_the_question_about_the_safety_code_goes_when_the_run_ends():
    ended = Event()

    def check_alive():
        if ended.is_set():
            raise StoppedError("the run has ended")

    job = Job(lambda job: job.has_compared("1234", check_alive))
    until(lambda: job.question)
    ended.set()
    until(lambda: job.state == "ended")
    assert (job.question, job.problem) == (None, "the run has ended")
