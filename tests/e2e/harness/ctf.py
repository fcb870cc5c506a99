"""Reads a trace through Babeltrace 2, which shares no code with graft."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bt2


@dataclass
class CtfEvent:
    name: str
    time_ns: int  # since the epoch
    fields: dict[str, Any]  # an enum is its label, or its number if it has none
    context: dict[str, Any]  # of the packet and of the event


def _plain(field: Any) -> Any:
    if isinstance(field, bt2._StructureFieldConst):
        return {name: _plain(member) for name, member in field.items()}
    if isinstance(field, bt2._ArrayFieldConst):
        return [_plain(element) for element in field]
    if isinstance(field, bt2._VariantFieldConst):
        return _plain(field.selected_option)
    if isinstance(field, bt2._EnumerationFieldConst):  # .labels fails where there is none
        return next((label for label, mapping in field.cls.items()
                     if any(span.contains(int(field)) for span in mapping.ranges)), int(field))
    if isinstance(field, bt2._IntegerFieldConst):
        return int(field)
    if isinstance(field, bt2._RealFieldConst):
        return float(field)
    return str(field)


def _merged(*structures: Any) -> dict[str, Any]:
    return {name: value for structure in structures if structure is not None
            for name, value in _plain(structure).items()}


def _messages(traces: tuple[Path, ...], kind: type) -> Any:
    messages = bt2.TraceCollectionMessageIterator([str(trace) for trace in traces])
    return (message for message in messages if isinstance(message, kind))


def read_events(*traces: Path) -> list[CtfEvent]:
    """In time order. Slow: meant for thousands of events, not millions."""
    def convert(message: Any) -> CtfEvent:
        event = message.event
        context = _merged(event.packet.context_field, event.common_context_field,
                          event.specific_context_field)
        return CtfEvent(event.name, message.default_clock_snapshot.ns_from_origin,
                        _merged(event.payload_field), context)

    return [convert(message) for message in _messages(traces, bt2._EventMessageConst)]


def read_discarded(*traces: Path) -> int:
    """How many events Babeltrace reports as lost."""
    return sum(loss.count or 0 for loss in _messages(traces, bt2._DiscardedEventsMessageConst))
