from typing import Annotated

import typer

_NEXT_STEPS = """
To do the same on your own cluster, save this as worker.yaml:

  kafka: {bootstrap_servers: "localhost:9092", group_id: tagger}
  input: {topics: [documents], text: [/text]}
  output: {topic: documents.tagged}
  classifiers:
    language: {model: "builtin:language"}
    team:
      examples:
        billing: [I was charged twice, please refund my payment, the invoice is wrong]
        bug: [the app crashes, an error appears on the screen, the page freezes]

Then `ngram-worker run --config worker.yaml`. docs/getting-started.md goes on from there."""


def demo(
    seconds: Annotated[float, typer.Option(min=0, metavar="N", help="About how long to run.")] = 24,
) -> None:
    """Watch the worker tag messages and learn. Needs no Kafka."""
    from contextlib import ExitStack

    from worker.cli.printing import console

    terminal = console()
    with ExitStack() as stack:
        with terminal.status("Starting a cluster and a worker. The first run also compiles the kernels."):
            from worker.demo import stage, story, view

            samples = story.load_samples()
            running = stack.enter_context(stage.running_worker(samples["examples"]))
        view.show(story.play(running, samples, seconds), running, terminal)
    print(_NEXT_STEPS)
