"""Each ONNX operator alone, on a realistic size."""

from ..onnx_table import NODES
from ..report import Report
from ..worst import BRIEF, print_worst


def run(report: Report) -> None:
    cases = dict.fromkeys(NODES, report.engines("tensel", "onnxruntime"))
    with report.contest(rounds=1, duration=BRIEF) as contest:
        print_worst(report, contest, "ONNX operators", "onnx_node", cases)
