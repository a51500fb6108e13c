"""One classifier's model on its way through the journal."""

from collections.abc import Sequence
from dataclasses import dataclass

from worker.broker.port import Batch
from worker.engine.classifier import Classifier
from worker.engine.lessons import Lesson
from worker.learning.entries import Example, Recipe, examples_in


@dataclass
class Replay:
    classifier: str
    recipe: Recipe
    model: Classifier
    offset: int  # The journal's next offset to apply.
    refused: int = 0

    def pending(self, batch: Batch) -> dict[int, Example]:
        """The examples that the model has yet to learn, by offset."""
        return {
            offset: example
            for offset, example in examples_in(batch, self.classifier)
            if offset >= self.offset and self.recipe.takes(offset)
        }

    def apply(self, batch: Batch) -> dict[int, Lesson]:
        pending = self.pending(batch)
        lessons = self.learn(list(pending.values())) if pending else []
        self.offset = max(self.offset, batch.offsets[-1] + 1)
        self.refused += sum(lesson.outcome == "refused" for lesson in lessons)
        return dict(zip(pending, lessons, strict=True))

    def learn(self, examples: Sequence[Example]) -> list[Lesson]:
        texts, labels, ids = zip(*((one.text, one.labels, one.id) for one in examples), strict=True)
        return self.model.learn(texts, labels, ids, strict=False)
