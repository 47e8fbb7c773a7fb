"""A Celery worker with Levee as its broker and its result store."""

from celery import Celery, chord
from celery.contrib.testing.worker import start_worker
from redis import Redis

from harness import PATIENCE_SECONDS, URL

app = Celery("shop", broker=URL, backend=URL)


@app.task
def label(product: int, copy: int) -> str:
    name = Redis.from_url(URL).get(f"product:{product}")
    return f"{name.decode()} {copy}"


@app.task
def join(labels: list[str]) -> str:
    return ", ".join(labels)


def main() -> None:
    with start_worker(app, perform_ping_check=False):
        job = chord(label.s(1, copy) for copy in (1, 2))(join.s())
        assert job.get(timeout=PATIENCE_SECONDS) == "kettle 1, kettle 2"


if __name__ == "__main__":
    main()
