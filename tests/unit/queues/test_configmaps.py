"""The two ConfigMaps, and the saved copy of the last good configuration."""

import base64
import gzip

import msgspec
import pytest

from moorage.intake.queues.config import MAX_CONFIG_BYTES
from moorage.intake.queues.configmaps import ConfigMap, Metadata, config_update_of, saved_config_map
from moorage.intake.queues.keys import admission_settings_of, read_keys
from moorage.model.queues import DEFAULT_QUEUE_CONFIG, ConfigSource, ConfigUpdate


def with_queue(name):
    return f"partitions: [{{queues: [{{name: {name}}}]}}]"


def packed(content):
    return base64.b64encode(gzip.compress(content, compresslevel=1)).decode()


def config_map(name, data=None, binary_data=None):
    return ConfigMap(Metadata(f"yunikorn-{name}", "moorage", f"uid-{name}"), data, binary_data)


def queue_in(*maps):
    return config_update_of(maps).config.root.children[0].name


def test_no_maps_give_the_default_and_other_keys_apply_to_it():
    assert config_update_of([]) == ConfigUpdate(DEFAULT_QUEUE_CONFIG)
    keys = {
        "service.disableGangScheduling": "True",
        "service.volumeBindTimeout": "1m",
        "admissionController.filtering.generateUniqueAppId": "true",
    }
    assert config_update_of([config_map("defaults", keys)]).config == msgspec.structs.replace(
        DEFAULT_QUEUE_CONFIG, gangs_disabled=True, volume_bind_timeout_ms=60_000, unique_app_ids=True
    )


def test_configs_beat_defaults_key_by_key_and_compressed_beats_plain_within_a_map():
    defaults = config_map(
        "defaults", {"queues.yaml": with_queue("a")}, {"queues.yaml.gz": packed(with_queue("b").encode())}
    )
    assert queue_in(defaults, config_map("configs", {"log.level": "INFO"})) == "b"
    assert queue_in(config_map("configs", {"queues.yaml": with_queue("c")}), defaults) == "c"
    assert queue_in(defaults, config_map("other", {"queues.yaml": with_queue("d")})) == "b"
    assert queue_in(defaults, config_map("configs", {"service.policyGroup": "x", "x.yaml": with_queue("e")})) == "e"


@pytest.mark.parametrize(
    ("data", "binary_data", "error"),
    [
        ({"queues.yaml": with_queue("a.b")}, None, "queues.yaml: line 1: partitions[0].queues[0].name: 'a.b' is not"),
        ({"kubernetes.qps": "fast"}, None, "kubernetes.qps: 'fast' is not a whole number"),
        ({"service.volumeBindTimeout": "10"}, None, "not a duration"),
        (None, {"queues.yaml.gz": "bm90IGd6aXA="}, "not gzipped"),
        (None, {"queues.yaml.gz": packed(b"partitions: []" * 9)[:24]}, "not gzipped"),
        (None, {"queues.yaml.gz": packed(b"\xff")}, "not gzipped UTF-8"),
        (None, {"queues.yaml.gz": packed(bytes(8 * MAX_CONFIG_BYTES))}, "more than 4 MiB"),
    ],
    ids=range(7),
)
def test_an_error_names_its_cause_and_the_map_it_is_in(data, binary_data, error):
    update = config_update_of([config_map("defaults", data, binary_data), config_map("configs", {"x": "y"})])
    assert update.config is None and error in update.error
    assert update.source == ConfigSource("moorage", "yunikorn-defaults", "uid-defaults")


def test_the_error_fits_in_an_event():
    text = "partitions: [{queues: [" + "{name: a.b}, " * 100 + "]}]"
    error = config_update_of([config_map("configs", {"queues.yaml": text})]).error
    assert len(error) < 1000 and error.endswith(" more")


@pytest.mark.parametrize("text", ["", with_queue("a"), with_queue("a") + "\n#" + "x" * 2**20], ids=len)
def test_the_saved_map_gives_back_the_same_config(text):
    keys = {"service.policyGroup": "x", "x.yaml": text, "service.volumeBindTimeout": "1.5s"}
    config = config_update_of([config_map("configs", keys)]).config
    stored = msgspec.json.encode(saved_config_map(config, "moorage"))
    assert len(stored) < 2**20
    update = config_update_of(
        [config_map("configs", {"queues.yaml": "["}), msgspec.json.decode(stored, type=ConfigMap)]
    )
    assert (update.config, update.saved) == (None, config)


def test_a_bad_admission_key_only_warns_and_gives_its_default():
    keys = {"admissionController.filtering.bypassNamespaces": "^a$,(", "log.core.level": "DEBUG", "queues.yml": ""}
    assert "kube-system" in admission_settings_of(keys).bypass_namespaces
    reading = read_keys(keys)
    assert reading.config == DEFAULT_QUEUE_CONFIG
    for problem, warning in zip(reading.problems, ["default applies", "no effect", "mean queues.yaml?"], strict=True):
        assert warning in str(problem)
