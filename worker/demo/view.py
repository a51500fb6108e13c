"""Shows the demo's events: as one screen on a terminal, and as lines anywhere else."""

from collections.abc import Iterable
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.table import Table
from rich.text import Text

from worker.demo.stage import LEARNER, Stage
from worker.demo.story import Burst, Chapter, Event, Refused, Tagged, Taught

_COLUMN_WIDTHS = {"language": 8, "support": 27, LEARNER: 16}
_NARROW = 100  # Below this many columns, confidences give way to the messages.


def show(events: Iterable[Event], stage: Stage, console: Console) -> None:
    screen = Screen(stage)
    if not console.is_interactive:
        print(screen.heading, flush=True)
        for event in events:
            screen.add(event)
            print(_as_line(event), flush=True)
        print(screen.totals)
        return
    with Live(screen, console=console, auto_refresh=False) as live:
        for event in events:
            screen.add(event)
            live.refresh()


class Screen:
    def __init__(self, stage: Stage) -> None:
        self.heading = f"Kafka at {stage.bootstrap_servers}   metrics at {stage.metrics_address}"
        self._events: list[Event] = []
        self._tagged = self._refused = self._taught = 0
        self._rate = ""

    @property
    def totals(self) -> str:
        return f"{self._tagged:,} tagged   {self._refused} dead letters   {self._taught} learned{self._rate}"

    def add(self, event: Event) -> None:
        self._events = [*self._events[-200:], event]
        self._tagged += event.messages if isinstance(event, Burst) else isinstance(event, Tagged)
        self._refused += isinstance(event, Refused)
        self._taught += isinstance(event, Taught)
        if isinstance(event, Burst):
            self._rate = f"   {event.messages / event.seconds:,.0f} a second in the burst"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        wide = options.max_width >= _NARROW
        width = min(options.max_width, 120)
        yield _line(Text.assemble(("ngram-worker", "bold"), "   ", (self.heading, "dim")))
        yield _line(Text(self.totals, "cyan"))
        yield Text()
        yield _row(width, wide, *(Text(name, "bold underline") for name in ("message", *_COLUMN_WIDTHS)))
        for event in self._events[-max(options.size.height - 6, 1) :]:
            if isinstance(event, Chapter | Burst):
                yield _line(
                    Text(_as_line(event).strip(), "bold yellow" if isinstance(event, Chapter) else "cyan")
                )
            else:
                yield _row(width, wide, *_cells(event, wide))


def _cells(event: Tagged | Refused | Taught, wide: bool) -> list[Text]:
    if isinstance(event, Refused):
        return [Text(event.value, "red"), Text(), Text(f"dead letter: {event.cause}", "red")]
    if isinstance(event, Taught):
        learned = f"learned in {event.seconds * 1000:.0f} ms"
        return [
            Text(event.text, "magenta"),
            Text(),
            Text(learned, "dim"),
            Text(f"→ {event.label}", "magenta"),
        ]
    cells = [_tag_cell(event.tags[name], wide, name == "support") for name in _COLUMN_WIDTHS]
    if event.is_right is not None:
        cells[-1] = Text.assemble("✓ " if event.is_right else "✗ ", cells[-1])
        cells[-1].style = "bold green" if event.is_right else "bold red"
    return [Text(event.text), *cells]


def _tag_cell(tag: dict[str, Any], with_confidence: bool, with_reason: bool) -> Text:
    if tag["label"] is None:
        return Text(f"– {tag['reason']}" if with_reason else "–", "dim")
    return Text.assemble(
        tag["label"], (f" {tag['confidence']:.2f}" if with_confidence else "", "not bold dim")
    )


def _row(width: int, wide: bool, *cells: Text) -> Table:
    widths = [size if wide else max(size - 5, 8) for size in _COLUMN_WIDTHS.values()]
    row = Table.grid(padding=(0, 1))
    for size in (width - sum(widths) - len(widths), *widths):
        row.add_column(width=size, no_wrap=True)
    row.add_row(*cells)
    return row


def _line(text: Text) -> Text:
    text.no_wrap, text.overflow = True, "ellipsis"
    return text


def _as_line(event: Event) -> str:
    match event:
        case Chapter(title):
            return f"\n{title}"
        case Burst(count, seconds):
            return f"  A burst of {count:,} was sent, tagged and read back in {seconds:.2f} s."
        case Refused(value, cause):
            return f"  dead letter ({cause}): {value}"
        case Taught(text, label, seconds):
            return f"  feedback: {text} -> {label}, learned in {seconds * 1000:.0f} ms"
        case Tagged(text, tags, is_right):
            labels = ", ".join(f"{name}={_tag_cell(tag, True, True)}" for name, tag in tags.items())
            return f"  {text} -> {labels}" + {None: "", True: " (right)", False: " (wrong)"}[is_right]
