"""The examples run, and give NumPy's answers."""

import numpy as np
import pytest
from experts import random_layer
from group_by import shuffled
from muon_cuts import random_muons
from PIL import Image
from ragged import random_delays
from sampling import random_batch
from support.libraries import module
from support.processes import run

import warpfold as wf


def equalise(*paths):
    return run("equalise", *paths)


def by_rank(channel):
    ranks = np.searchsorted(np.sort(channel, axis=None), channel, "right")
    return ranks * np.iinfo(channel.dtype).max // channel.size


def assert_equalised(found, image, colours):
    found, image = np.atleast_3d(found, image)
    for index in range(image.shape[2]):
        channel = image[..., index]
        np.testing.assert_array_equal(found[..., index], by_rank(channel) if index < colours else channel)


@pytest.mark.parametrize("name", ["camera", "chelsea"])
def test_photographs_are_equalised_channel_by_channel(data, tmp_path, name):
    path = data / "images" / f"{name}.npy"
    finished = equalise(path, tmp_path / "out.npy")
    assert finished.returncode == 0, finished.stderr
    print(finished.stdout)
    assert_equalised(np.load(tmp_path / "out.npy"), np.load(path), 3)


@pytest.mark.parametrize(("mode", "seen_as", "colours"), [("RGBA", "RGBA", 3), ("P", "RGB", 3), ("I;16", "I;16", 1)])
def test_pictures_of_any_mode_are_equalised(tmp_path, mode, seen_as, colours):
    pixels = np.random.default_rng(0).integers(0, 99, (20, 30, 4), "u1")
    picture = Image.fromarray(pixels[..., 0].astype("u2") * 300 if mode == "I;16" else pixels[..., : len(seen_as)])
    picture.convert(mode).save(tmp_path / "in.png")
    assert equalise(tmp_path / "in.png", tmp_path / "out.png").returncode == 0
    before = np.array(Image.open(tmp_path / "in.png").convert(seen_as))
    assert_equalised(np.array(Image.open(tmp_path / "out.png")), before, colours)


def test_what_is_not_an_image_is_refused_by_name(tmp_path):
    np.save(tmp_path / "floats.npy", np.ones((2, 2)))
    assert "8- or 16-bit pixels, but it is float64" in equalise(tmp_path / "floats.npy").stderr
    assert "cannot read" in equalise(tmp_path / "missing.png").stderr


def test_a_result_that_cannot_be_encoded_leaves_the_file_alone(tmp_path):
    Image.new("L", (3, 2)).save(tmp_path / "keyed.png", transparency=0)
    (tmp_path / "kept.jpg").write_text("kept")
    assert "cannot write mode LA as JPEG" in equalise(tmp_path / "keyed.png", tmp_path / "kept.jpg").stderr
    assert (tmp_path / "kept.jpg").read_text() == "kept"


def test_a_cell_list_gives_the_mass_in_neighbouring_cells(result):
    rng = np.random.default_rng(0)
    cells, masses = (rng.beta(2, 5, (900, 2)) * 7).astype(int), rng.random(900)
    are_near = (abs(cells[:, None] - cells) <= 1).all(axis=2)
    np.testing.assert_allclose(result("cell_list", "--particles", "900", "--side", "7"), are_near @ masses)


@pytest.mark.parametrize("is_real", [False, True])
def test_events_with_two_hard_muons_are_kept(request, result, is_real):
    folder = request.getfixturevalue("data") / "ragged" if is_real else None
    paths = [folder / f"cms_muon_pt.{part}.npy" for part in ("values", "offsets")] if is_real else []
    pt, offsets = map(np.load, paths) if is_real else random_muons()
    events = [it[it > 20] for it in np.split(pt, offsets[1:-1])]
    expected = [(number, muon) for number, event in enumerate(events) if len(event) >= 2 for muon in event]
    assert 100 < len(expected) < len(pt) / 2
    np.testing.assert_array_equal(result("muon_cuts", *paths), expected)


@pytest.mark.parametrize("is_real", [False, True])
def test_the_histogram_of_the_leading_muons_is_awkwards_own(request, is_real):
    ak, _, example = module("awkward"), module("pyarrow"), module("muon_pairs")
    paths = [request.getfixturevalue("data") / "ragged/cms_muons.parquet"] if is_real else []
    events = ak.from_parquet(*paths) if is_real else example.random_events()
    muons = ak.zip({it: events[f"Muon_{it}"] for it in ("pt", "eta", "charge")})
    muons = muons[(muons.pt > 5) & (abs(muons.eta) < 2.4)]
    muons = muons[ak.argsort(muons.pt, ascending=False)][ak.num(muons) >= 2]
    pt = muons.pt[muons.charge[:, 0] != muons.charge[:, 1]]
    expected = np.histogram2d(ak.to_numpy(pt[:, 0]), ak.to_numpy(pt[:, 1]), example.EDGES)[0]
    assert 300 < expected.sum() < len(events) and np.count_nonzero(expected) > 20
    finished = run("muon_pairs", *paths)
    assert finished.returncode == 0, finished.stderr
    np.testing.assert_array_equal(np.loadtxt(finished.stdout.splitlines()[1:], usecols=range(3, 10)), expected)


@pytest.mark.parametrize("is_real", [False, True])
def test_a_group_by_of_shuffled_flights_equals_pandas(request, result, is_real):
    folder = request.getfixturevalue("data") / "ragged" if is_real else None
    paths = [folder / f"flights_arr_delay_by_tailnum.{part}.npy" for part in ("values", "offsets")] if is_real else []
    delays, offsets = map(np.load, paths) if is_real else random_delays()
    keys, delays = shuffled(np, delays.astype("f8"), wf.Segments(offsets))
    column = module("pandas").Series(delays)
    expected = [column.groupby(keys).transform(it) for it in ("count", "mean", "std", "last")]
    expected.append(column.fillna(0).groupby(keys).cumsum())
    np.testing.assert_allclose(result("group_by", *paths), np.transpose(expected), rtol=1e-11, atol=1e-9)


@pytest.mark.parametrize("is_real", [False, True])
def test_percentiles_of_each_aircraft_equal_pandas(request, result, is_real):
    folder = request.getfixturevalue("data") / "ragged" if is_real else None
    paths = [folder / f"flights_arr_delay_by_tailnum.{part}.npy" for part in ("values", "offsets")] if is_real else []
    delays, offsets = map(np.load, paths) if is_real else random_delays()
    aircraft = range(len(offsets) - 1)
    groups = module("pandas").Series(delays).groupby(np.repeat(aircraft, np.diff(offsets)))
    expected = np.array([groups.median().reindex(aircraft), groups.quantile(0.9).reindex(aircraft)], delays.dtype)
    np.testing.assert_allclose(result("percentiles", *paths), expected, rtol=2e-7, atol=1e-12)


def test_sampled_tokens_are_those_of_a_full_sort(result):
    expected = []
    for logits, draw in zip(*random_batch(40, 30_000), strict=True):
        tokens = np.argsort(-logits, stable=True)[:20]
        chances = np.exp(logits[tokens].astype("f8"))
        kept = chances[np.cumsum(chances) - chances < 0.8 * chances.sum()]
        expected.append(tokens[np.argmax(np.cumsum(kept) > draw * kept.sum())])
    assert result("sampling", "--rows", "40", "--vocabulary", "30000", "-k", "20", "-p", "0.8").tolist() == expected


def test_tokens_come_back_from_their_experts(result):
    tokens, scores, is_padding, scales = random_layer(500, 5)
    gates = np.exp(scores) * (scores >= np.sort(scores)[:, -2:-1])
    gates *= ~is_padding[:, None] / gates.sum(1, keepdims=True)
    expected = np.einsum("te,tef->tf", gates, np.tanh(tokens[:, None] * scales))
    np.testing.assert_allclose(result("experts", "--tokens", "500", "--experts", "5"), expected, atol=1e-12)
