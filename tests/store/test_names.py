"""`STORED_CLASSES` refers to classes by import path, so a rename could silently break it."""

import dataclasses
import pkgutil

import pytest

import minimoo as mm
from minimoo.ml.subsets import Doubling
from minimoo.store.names import STORED_CLASSES, get_stored_class, is_builtin


def resolve_class(path):
    return pkgutil.resolve_name(f"minimoo.{path}")


@pytest.mark.parametrize("path", STORED_CLASSES)
def test_path_resolves_to_class(path):
    kind = resolve_class(path)
    assert isinstance(kind, type)
    # The lookup uses the defining module, so it would miss the path of a re-export.
    assert get_stored_class(kind) is STORED_CLASSES[path]


@pytest.mark.parametrize("path", STORED_CLASSES)
def test_renamed_fields_exist_and_do_not_collide(path):
    stored = STORED_CLASSES[path]
    attributes = {field.name for field in dataclasses.fields(resolve_class(path))}
    assert stored.renamed_fields.keys() <= attributes
    assert len(set(map(stored.get_stored_name, attributes))) == len(attributes)


def test_stored_class_names_are_unique():
    names = [stored.name for stored in STORED_CLASSES.values()]
    assert sorted(names) == sorted(set(names))


@pytest.mark.parametrize("method_class", [mm.FullData, mm.Minions, mm.Ladder, Doubling])
def test_method_and_state_classes_are_listed(method_class):
    classes = [method_class, *method_class().state_classes()]
    assert [kind for kind in classes if not is_builtin(kind)] == []
