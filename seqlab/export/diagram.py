"""A cell's step as a diagram: values flow from left to right through its operations."""

from collections import defaultdict
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from statistics import mean

from seqlab.export.formulas import Formula, Step
from seqlab.export.notation import Writer

SIGNS = {"add": "+", "sub": "−", "mul": "×", "div": "÷", "neg": "−", "sum_keys": "Σ", "sqrt": "√", "gt": ">", "ge": "≥"}
MOST_OPERATIONS = 16  # beyond which only the named values are drawn
COLUMN, ROW, MARGIN, LETTER = 118, 58, 70, 8.5  # pixels
FILLS = {"input": "#ffffff", "gate": "#fde3b0", "operation": "#f9d5e0", "value": "#d7e9f7", "output": "#ffffff"}


@dataclass(eq=False)
class Node:
    look: str  # one of FILLS, or "" for a bend in a long arrow
    label: str = ""
    sources: list["Node"] = field(default_factory=list)
    name: str = ""  # of the value that leaves it
    column: int = 0
    row: float = 0.0

    @property
    def half_width(self) -> float:
        return max(16, LETTER * len(self.label) / 2 + 8) if self.look else 0


class Graph:
    def __init__(self, step: Step, write: Writer, reading: dict[str, list[str]]) -> None:
        """`reading` says what each gate is made of."""
        self.write = write
        self.reading = reading
        self.nodes = dict[object, Node]()
        self.in_detail = sum(self._operations(formula) for _, formula in step.forward) <= MOST_OPERATIONS
        for name, formula in step.forward:
            symbol = write.notation.symbol(name)
            if self.in_detail:
                self.nodes[name] = node = self._node(formula)
                node.name = "" if name in step.results and name == "h" else symbol
            else:
                self.nodes[name] = Node("value", symbol, self._leaves(formula))
        outputs = [Node("output", f"{write.notation.letter(k)}(t)", [self._node(v)]) for k, v in step.results.items()]
        self.all = [*dict.fromkeys(self.nodes.values()), *outputs]

    def _operations(self, formula: Formula) -> int:
        return bool(formula.operands) + sum(map(self._operations, formula.operands))

    def _leaves(self, formula: Formula) -> list[Node]:
        if not formula.operands:
            return [] if formula.operation == "number" or formula.text == "key_size" else [self._node(formula)]
        return list(dict.fromkeys(node for operand in formula.operands for node in self._leaves(operand)))

    def _input(self, label: str) -> Node:
        return self.nodes.setdefault(("input", label), Node("input", label))

    def _node(self, formula: Formula) -> Node:
        operation, operands, text, _ = formula
        if operation == "name":
            return self.nodes[text]
        gate = (operands[0].text if len(operands) == 1 and operation != "neg" else text).removeprefix("z.")
        if gate in self.reading:
            label = self.write.notation.function(operation) if operands else self.write(formula)
            return self.nodes.setdefault(formula, Node("gate", label, [*map(self._input, self.reading[gate])]))
        if not operands:
            return self._input(self.write(formula))
        label = SIGNS.get(operation) or ("·" if operation == "times" else self.write.notation.function(operation))
        for place, operand in enumerate(operands):
            if operand.operation == "number":
                label = f"{label}{self.write(operand)}" if place else f"{self.write(operand)}{label}"
        sources = [self._node(operand) for operand in operands if operand.operation != "number"]
        return self.nodes.setdefault(formula, Node("operation", label, sources))


def _laid_out(nodes: list[Node]) -> list[list[Node]]:
    """Each arrow as its chain of nodes, one to a column. Rows are sorted so that each node is near its neighbours."""

    def column(node: Node) -> int:
        node.column = node.column or max((column(source) + 1 for source in node.sources), default=0)
        return node.column

    last = max(map(column, nodes))
    arrows = []
    columns: dict[int, list[Node]] = defaultdict(list)
    bends: dict[tuple[Node, int], Node] = {}
    for node in nodes:
        node.column = last if node.look == "output" else node.column
        for source in dict.fromkeys(node.sources):
            between = [bends.setdefault((source, n), Node("", column=n)) for n in range(source.column + 1, node.column)]
            arrows.append([source, *between, node])
    links = {pair for arrow in arrows for pair in pairwise(arrow)}
    for node in (*nodes, *bends.values()):
        node.row = len(columns[node.column])
        columns[node.column].append(node)
    for sweep in range(9):
        for n in sorted(columns, reverse=sweep % 2 == 1):
            wishes = {}
            for node in columns[n]:
                near = [pair[sweep % 2].row for pair in links if pair[1 - sweep % 2] is node]
                wishes[node] = mean(near) if near else node.row
            columns[n].sort(key=wishes.__getitem__)
            rows: list[float] = []
            for node in columns[n]:
                rows.append(max(wishes[node], rows[-1] + 1) if rows else wishes[node])
            for place, (node, row) in enumerate(zip(columns[n], rows)):
                room = max(map(len, columns.values())) - len(rows)
                node.row = min(max(row - mean(rows) + mean(wishes.values()), place), place + room)
    return arrows


def diagram(title: str, step: Step, write: Writer, reading: dict[str, list[str]]) -> str:
    nodes = Graph(step, write, reading).all
    arrows = _laid_out(nodes)
    rows = [node.row for arrow in arrows for node in arrow] or [0]

    def place(node: Node) -> tuple[float, float]:
        return MARGIN + COLUMN * node.column, MARGIN + 20 + round(ROW * (node.row - min(rows)))

    shapes = []
    for arrow in arrows:
        path = ""
        for a, b in pairwise(arrow):
            (x0, y0), (x1, y1) = place(a), place(b)
            x0 = x0 + a.half_width
            x1 = x1 - b.half_width
            path += f"{'' if path else f'M{x0} {y0}'}C{(x0 + x1) / 2} {y0} {(x0 + x1) / 2} {y1} {x1} {y1}"
        shapes.append(f'<path d="{path}" fill="none" stroke="#444" stroke-width="1.6" marker-end="url(#tip)"/>')
    for node in nodes:
        x, y = place(node)
        half = node.half_width
        corner, edge = 16 if node.look == "operation" else 4, "none" if node.look in ("input", "output") else "#444"
        shapes.append(
            f'<rect x="{x - half}" y="{y - 16}" width="{2 * half}" height="32" rx="{corner}" '
            f'fill="{FILLS[node.look]}" stroke="{edge}"/>'
        )
        shapes.append(f'<text x="{x}" y="{y + 5}" text-anchor="middle">{escape(node.label)}</text>')
        if node.name:
            shapes.append(
                f'<text x="{x + half + 5}" y="{y - 12}" font-style="italic" fill="#0a5a96">{escape(node.name)}</text>'
            )
    width = max(560, 2 * MARGIN + COLUMN * max(node.column for node in nodes))
    height = 2 * MARGIN + 20 + round(ROW * (max(rows) - min(rows)))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
            'font-family="sans-serif" font-size="15">',
            '<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="auto">',
            '<path d="M0 0L8 4L0 8z" fill="#444"/></marker><rect width="100%" height="100%" fill="white"/>',
            f'<text x="20" y="30" font-size="19" font-weight="bold">{escape(title)}</text>',
            *shapes,
            f'<text x="20" y="{height - 14}" font-size="12" fill="#666">'
            "An orange box is a learnt layer, W x + U h + b, with any function that follows it.</text>",
            "</svg>\n",
        ]
    )
