import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import minimoo as mm
from minimoo.store.codec import decode_value, encode_value

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
KEYS = SCALARS | st.sampled_from(["$array", "$dict"])
SERIALIZABLE = st.recursive(
    SCALARS | st.frozensets(SCALARS),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=10,
)


@given(SERIALIZABLE)
def test_round_trip_keeps_value_and_type(value):
    decoded = decode_value(encode_value(value))
    assert decoded == value
    assert type(decoded) is type(value)


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))
def test_round_trip_keeps_array_bytes_and_layout(array):
    originals = [array, array.T]
    for original, decoded in zip(originals, decode_value(encode_value(originals)), strict=True):
        assert (decoded.dtype, decoded.shape) == (original.dtype, original.shape)
        assert decoded.tobytes() == original.tobytes()
        assert np.isfortran(decoded) == np.isfortran(original)


def test_other_objects_become_labels():
    recursive_list = []
    recursive_list.append(recursive_list)
    labels = decode_value(encode_value([np.mean, dict, object()]))
    assert labels == ["mean", "dict", "<object object>"]
    assert isinstance(decode_value(encode_value(recursive_list)), list)


def test_only_listed_classes_are_encoded_and_decoded():
    encoded = encode_value(mm.Sample(3, 9), [mm.Sample])
    assert decode_value(encoded, [mm.Sample]).fraction == 1 / 3
    with pytest.raises(KeyError):
        decode_value(encoded)
    with pytest.raises(TypeError):
        encode_value(mm.Sample(3, 9), [])
