"""What a fit decided: in words for people, and in numbers."""

from dataclasses import dataclass, field


@dataclass
class Choices:
    items: list[dict[str, str]] = field(default_factory=list)
    evidence: dict[str, float] = field(default_factory=dict)

    def add(self, decision: str, choice: str, reason: str) -> None:
        self.items.append({"decision": decision, "choice": choice, "reason": reason})

    def revise(self, decision: str, choice: str, reason: str) -> None:
        next(item for item in self.items if item["decision"] == decision).update(choice=choice, reason=reason)

    def extend(self, other: "Choices") -> None:
        self.items += other.items
        self.evidence |= other.evidence
