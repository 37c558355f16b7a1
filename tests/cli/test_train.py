import json
import os
import pty
import re
import signal
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import threadpoolctl
from sklearn import datasets, model_selection, neural_network, pipeline, preprocessing

import onnx
from onnx import TensorProto, helper, numpy_helper

FASHION = "/usr/share/datasets/fashion-mnist"


def save_table(path, x, y):
    header = ",".join([*(f"x{i}" for i in range(x.shape[1])), "y"])
    np.savetxt(path, np.c_[x, y], "%.9g", ",", header=header, comments="")


def column(rows, name="prediction"):
    return np.array([float(row[name]) for row in rows])


def in_onnx_runtime(x):
    return onnxruntime.InferenceSession("model.onnx").run(None, {"input": np.float32(x)})[0]


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_defaults_are_as_good_as_scikit_learn(name, tensel):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    is_regression = name == "diabetes"
    if is_regression:
        y = preprocessing.scale(y)  # Without this the peer does not converge.
    peer = neural_network.MLPRegressor if is_regression else neural_network.MLPClassifier
    ours, theirs = np.zeros(len(y)), np.zeros(len(y))
    for train, test in model_selection.KFold(4, shuffle=True, random_state=0).split(x):
        save_table("train.csv", x[train], y[train])
        save_table("test.csv", x[test], y[test])
        task = tensel.json("train train.csv --target y")["task"]
        assert task == ("regression" if is_regression else "classification")
        ours[test] = column(tensel.predict("model.onnx test.csv"))
        model = pipeline.make_pipeline(preprocessing.StandardScaler(), peer(random_state=0))
        with threadpoolctl.threadpool_limits(1):
            theirs[test] = model.fit(x[train], y[train]).predict(x[test])
    errors = [(p - y) ** 2 if is_regression else 1.0 * (p != y) for p in (ours, theirs)]
    # Not worse by more than the chance of which rows each happens to miss.
    excess = errors[0] - errors[1]
    assert excess.mean() <= 2 * excess.std() / np.sqrt(len(y))


def test_file_stands_alone_in_onnx_runtime(tensel):
    random = np.random.default_rng(0)
    town, kind = random.integers(60, size=3000), random.integers(3, size=3000)
    age = np.where(random.random(3000) < 0.2, np.nan, random.uniform(1e6, 1e6 + 50, 3000).round())
    y = 5e4 + 100 * (town % 7) + 300 * kind + np.where(np.isnan(age), -400, 10 * (age - 1e6))
    lines = [f"t{t:02},{a},{'abc'[k]},1,{v}" for t, a, k, v in zip(town, age, kind, y, strict=True)]
    Path("data.csv").write_text("\n".join(["town,age,kind,same,y", *lines]))
    tensel("train data.csv --target y")
    predicted = column(tensel.predict("model.onnx data.csv"))
    assert np.std(predicted - y) < 0.05 * np.std(y)

    onnx.checker.check_model("model.onnx", full_check=True)
    schema = json.loads(onnx.load("model.onnx").metadata_props[0].value)
    assert schema["target"] == "y"
    assert schema["columns"][1:3] == [{"name": "age"}, {"name": "kind", "categories": [*"abc"]}]
    # A column that never varied has no say.
    x = np.c_[town, age, kind, np.full(3000, 99)]
    np.testing.assert_allclose(in_onnx_runtime(x)[:, 0], predicted, rtol=1e-6)
    unknown = in_onnx_runtime([[code, 1e6, code, 1] for code in (np.nan, -1, 60)])
    assert np.isfinite(unknown[0]) and (unknown == unknown[0]).all()


def test_predict_gives_labels_and_probabilities(tensel, shop):
    assert "Task: classification of 'sold'" in tensel("train shop.csv --target sold").stderr
    rows = tensel.predict("model.onnx shop.csv")
    assert list(rows[0]) == ["prediction", "probability_no", "probability_yes"]
    assert np.mean([a["prediction"] == b[3] for a, b in zip(rows, shop[1:], strict=True)]) > 0.93
    x = [[size, ["dark blue", "grün", "red"].index(c), price] for size, c, price, _ in shop[1:]]
    expected = in_onnx_runtime(np.array(x, float))[:, 1]
    np.testing.assert_allclose(column(rows, "probability_yes"), expected, atol=1e-5)

    assert tensel.json("predict model.onnx shop.csv") == [
        {
            "prediction": row["prediction"],
            "probabilities": {name: float(row[f"probability_{name}"]) for name in ("no", "yes")},
        }
        for row in rows
    ]
    assert tensel("predict model.onnx shop.csv --out p.csv").stdout == ""
    assert Path("p.csv").read_text() == tensel("predict model.onnx shop.csv").stdout
    with open("/dev/full", "w") as full:
        assert "No space left" in tensel("predict model.onnx shop.csv", code=1, stdout=full).stderr


@pytest.mark.parametrize(
    ("y", "option", "labels"),
    [
        (np.arange(300) % 3 * 5 - 5, "", ["-5", "0", "5"]),
        (np.arange(300) % 3, "--task regression", []),
        (np.arange(300) % 3 / 2, "", []),
        (np.arange(300) % 3 / 2, "--task classification", ["0", "0.5", "1"]),
        (np.arange(300) % 30, "", [*map(str, range(30))]),
        (np.arange(300) ** 2 // 2000, "", []),
        (np.arange(300) % 2 + 20_000_000, "--task classification", ["20000000", "20000001"]),
    ],
)
def test_tells_the_task(y, option, labels, tensel):
    save_table("data.csv", np.arange(300)[:, None], y)
    result = tensel.json(f"train data.csv --target y --epochs 1 {option}")
    assert result["labels"] == labels
    assert result["task"] == ("classification" if labels else "regression")


def test_stops_early_and_keeps_the_best_weights(tensel, shop, weights):
    result = tensel.json("train shop.csv --target sold")
    losses, best = [epoch["loss"] for epoch in result["epochs"]], result["best_epoch"]
    assert (result["training_rows"], result["validation_rows"]) == (180, 20)
    assert best == np.argmin(losses) + 1 < len(losses) < result["settings"]["epochs"]
    tensel(f"train shop.csv --target sold --epochs {best} --threads 1 --out short.onnx")
    assert Path("short.onnx").read_bytes() == Path("model.onnx").read_bytes()
    tensel("train shop.csv --target sold --seed 1 --out other.onnx")
    assert not np.allclose(weights("other.onnx"), weights("model.onnx"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_exactly(stop, tensel, shop):
    train = "train shop.csv -t sold --dropout 0.1 --batch-size 1 --epochs 200 --patience 200"
    whole = tensel.json(f"{train} --out whole.onnx")
    process = tensel.start_until_checkpoint(train)
    process.send_signal(stop)
    messages = process.communicate()[1]
    assert process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert stop == signal.SIGKILL or "--resume" in messages
    assert not Path("model.onnx").exists()

    assert "holds an unfinished run" in tensel.error(train, code=2)
    assert "its lr was 0.01, and is now 0.5" in tensel.error(f"{train} --resume --lr 0.5")
    decay = whole["settings"]["weight_decay"]
    assert "checksum" in tensel.error(f"{train} --resume --ignore price --weight-decay {decay}")
    assert tensel.json(f"{train} --resume")["epochs"] == whole["epochs"]
    assert Path("model.onnx").read_bytes() == Path("whole.onnx").read_bytes()
    assert "there is no checkpoint" in tensel.error(f"{train} --resume")


def test_restart_discards_a_checkpoint(tensel, shop):
    Path("model.onnx.checkpoint").write_text("damaged")
    assert "model.onnx.checkpoint" in tensel.error("train shop.csv --target sold --resume")
    tensel("train shop.csv --target sold --restart")
    assert sorted(os.listdir()) == ["model.onnx", "shop.csv"]


def test_a_loss_that_turns_nan_overwrites_nothing(tensel, shop):
    for name in ("model.onnx", "report.html"):
        Path(name).write_text("earlier")
    message = tensel.error("train shop.csv --target price --lr 1e30 --report report.html", code=3)
    assert "Try a lower rate" in message
    assert sorted(os.listdir()) == ["model.onnx", "report.html", "shop.csv"]
    assert Path("model.onnx").read_text() == Path("report.html").read_text() == "earlier"


def test_progress_is_one_changing_line_only_on_a_terminal(tensel, shop):
    train = "train shop.csv --target sold --batch-size 1 --epochs 200 --patience 200"
    progress = r"epoch \d+  loss [\d.]+  validation [\d.]+  [\d,]+ rows/s  [\d.]+ \w+ left"
    plain = tensel(train, text=False).stderr.decode()
    assert re.search(progress, plain) and "\r" not in plain and "\x1b" not in plain
    screen, terminal = pty.openpty()
    tensel(train, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    assert re.search(progress + r"\r\x1b\[K", os.read(screen, 1 << 16).decode())
    assert tensel("train shop.csv --target sold --quiet").stderr == ""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def points(self, css_class):
        (path,) = (a["d"] for tag, a in self.tags if tag == "path" and css_class in a["class"])
        return len(re.findall("[ML]", path))


def test_report_has_curves_and_a_matrix_or_residuals(tensel, shop):
    result = tensel.json("train shop.csv --target sold --epochs 3 --report classes.html")
    page = Page("classes.html")
    assert page.points("training") == page.points("validation") == 3
    counts = [
        int(text) for text in page.texts[page.texts.index("Confusion matrix") :] if text.isdigit()
    ][:4]
    assert (sum(counts), counts[0] + counts[3]) == (20, round(20 * result["accuracy"]))
    tensel("train shop.csv --target price --report values.html")
    assert Page("values.html").points("residuals") == 20


def test_users_text_stays_text(tensel, shop):
    labels = {"yes": "<script>a</script>", "no": '"=SUM(1,""2"")"', "sold": "<img src=x>"}
    Path("data.csv").write_text(
        "".join(f"{r[0]},{labels[r[3]]}\n" for r in shop).replace("size", "<i>")
    )
    tensel("train data.csv --report report.html --target", "<img src=x>")
    page = Page("report.html")
    assert not {"script", "img", "i"} & {tag for tag, _ in page.tags}
    assert {"<script>a</script>", "<img src=x>", "<i>"} <= set(page.texts)
    predictions = {row["prediction"] for row in tensel.predict("model.onnx data.csv")}
    assert predictions == {"<script>a</script>", '\'=SUM(1,"2")'}


def test_trains_on_idx_files(tensel):
    images, labels = f"{FASHION}/t10k-images-idx3-ubyte.gz", f"{FASHION}/t10k-labels-idx1-ubyte.gz"
    assert tensel.json(f"train {images} --target {labels} --epochs 2")["accuracy"] > 0.78
    assert len(tensel.predict(f"model.onnx {images}")) == 10_000


@pytest.mark.parametrize("shape", [(8, 8), (1, 8, 8), (8, 8, 3)])
def test_trains_a_cnn_on_npy_files(shape, tensel):
    x, y = datasets.load_digits(return_X_y=True)
    x = np.repeat(x, np.prod(shape) // 64, axis=1).reshape(-1, *shape)
    np.save("x.npy", np.asfortranarray(x))
    np.save("y.npy", y)
    assert tensel.json("train x.npy --target y.npy --model cnn --epochs 6")["accuracy"] > 0.9
    rows = tensel.predict("model.onnx x.npy")
    np.testing.assert_allclose(column(rows, "probability_3"), in_onnx_runtime(x)[:, 3], atol=1e-5)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.ones((9, 2)), np.arange(8), "one class or value for each of the 9 rows"),
        (np.ones((9, 2)), np.eye(9), "got shape [9, 9]"),
        (np.ones((0, 2)), np.arange(0), "must have rows"),
        ([[1, 2], [3, 1e300]], [0, 1], "x.npy: the row at index 1"),
        ([[1, 2], [3, 4]], [np.nan, 1], "y.npy: the row at index 0"),
        ([["a"], ["b"]], [0, 1], "x.npy"),
    ],
)
def test_refuses_bad_arrays(x, y, message, tensel):
    np.save("x.npy", x)
    np.save("y.npy", y)
    assert message in tensel.error("train x.npy --target y.npy")


@pytest.mark.parametrize("target", ["sold", "price"])
def test_fine_tunes_its_own_model_and_keeps_the_scaling(target, tensel, shop):
    first = tensel.json(f"train shop.csv --target {target} --epochs 1 --out first.onnx")
    tuned = tensel.json(f"train shop.csv --target {target} --model first.onnx --lr 0.01")
    assert tuned["loss"] < first["loss"] / 2
    before, after = onnx.load("first.onnx"), onnx.load("model.onnx")
    assert (before.graph.node, before.metadata_props) == (after.graph.node, after.metadata_props)
    for old, new in zip(before.graph.initializer, after.graph.initializer, strict=True):
        assert (old != new) == old.name.endswith(("weight", "bias"))


def test_tunes_in_place_only_if_asked(tensel, shop):
    tensel("train shop.csv --target sold --epochs 1")
    first = Path("model.onnx").read_bytes()
    tune = "train shop.csv --target sold --model ./model.onnx --epochs 5"
    assert "would replace ./model.onnx" in tensel.error(tune, code=2)
    assert Path("model.onnx").read_bytes() == first
    tensel(f"{tune} --out model.onnx")
    assert Path("model.onnx").read_bytes() != first


def save_classifier(batch, has_softmax, inputs=4):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["logits"])]
    nodes += [helper.make_node("Softmax", ["logits"], ["p"])] * has_softmax
    graph = helper.make_graph(
        nodes,
        "classifier",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, inputs])],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, [batch, 3])],
        [numpy_helper.from_array(np.zeros((inputs, 3), np.float32), "w")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), "theirs.onnx")


@pytest.mark.parametrize(("batch", "has_softmax"), [("n", False), (1, True), (7, False)])
def test_fine_tunes_a_model_from_elsewhere(batch, has_softmax, tensel):
    x, y = datasets.load_iris(return_X_y=True)
    save_table("iris.csv", x, y)
    save_classifier(batch, has_softmax)
    assert "use `tensel run`" in tensel.error("predict theirs.onnx iris.csv")
    tensel("train iris.csv --target y --model theirs.onnx --lr 0.05")
    rows = tensel.predict("model.onnx iris.csv")
    assert np.mean(column(rows) == y) > 0.9
    exponentials = np.exp(x @ numpy_helper.to_array(onnx.load("model.onnx").graph.initializer[0]))
    expected = exponentials[:, 1] / exponentials.sum(1)
    np.testing.assert_allclose(column(rows, "probability_1"), expected, atol=1e-5)


def test_refuses_data_that_a_model_cannot_take(tensel):
    x, y = datasets.load_iris(return_X_y=True)
    tune = "train iris.csv --target y --model theirs.onnx"
    save_classifier("n", False)
    save_table("iris.csv", x[:, :3], y)
    assert "takes float32 [n, 4], and the data is float32 [150, 3]" in tensel.error(tune)
    save_table("iris.csv", x, np.arange(150) % 4)
    assert "has no class '3'" in tensel.error(tune)
    save_table("iris.csv", np.where(x == 4.9, np.nan, x), y)
    assert "line 3, column 1 ('x0'): the value is missing" in tensel.error(tune)


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--out shop.csv", 2, "would replace shop.csv"),
        ("--report ./model.onnx", 2, "would replace model.onnx"),
        ("--out nowhere/model.onnx", 1, "cannot write nowhere/model.onnx"),
        ("--out .", 1, "it is not a file"),
        ("--model cnn", 1, "needs an array of images"),
        ("--model forest", 1, "must be mlp, cnn or an ONNX file"),
        ("--model shop.csv", 1, "shop.csv"),
        ("--ignore weight", 1, "no column 'weight'"),
        ("--task regression", 1, "line 2, column 4 ('sold')"),
        ("--encoding klingon", 2, "no encoding 'klingon'"),
        ("--lr nan", 2, "--lr: must be above 0"),
        ("--epochs 1.5", 2, "--epochs"),
        ("--hidden 8,0", 2, "--hidden: must be above 0"),
        ("--hidden 999999999999", 1, "memory"),
        ("--validation 1", 2, "--validation"),
        ("--speed 3", 2, "--speed"),
    ],
)
def test_refuses_bad_options(options, code, message, tensel, shop):
    assert message in tensel.error(f"train shop.csv --target sold {options}", code=code)
    assert os.listdir() == ["shop.csv"]
