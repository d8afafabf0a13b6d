"""Arrow data with `string_view` or `binary_view` values, for which most kernels are missing."""

from typing import Any

lazy import pyarrow as pa

from minimoo.arrays import Ints


def take_arrow_rows(data: Any, rows: Ints) -> Any:
    """Return `rows` of a table, record batch, array or chunked array, with the same types."""
    converted = cast_view_types(data)
    if converted is data:
        return data.take(rows)
    return converted.take(rows).cast(data.schema if hasattr(data, "schema") else data.type)


def cast_view_types(data: Any) -> Any:
    """Return `data` with large strings and binaries for views, or itself if it has no views."""
    if hasattr(data, "schema"):
        current, target = data.schema, pa.schema(map(_convert_field, data.schema))
    else:
        current, target = data.type, _convert_type(data.type)
    return data if target == current else data.cast(target)


def _convert_field(field: Any) -> Any:
    return field.with_type(_convert_type(field.type))


def _convert_type(data_type: Any) -> Any:
    if pa.types.is_string_view(data_type):
        return pa.large_string()
    if pa.types.is_binary_view(data_type):
        return pa.large_binary()
    if pa.types.is_struct(data_type):
        return pa.struct(map(_convert_field, data_type))
    if pa.types.is_map(data_type):
        fields = map(_convert_field, (data_type.key_field, data_type.item_field))
        return pa.map_(*fields, data_type.keys_sorted)
    if pa.types.is_large_list(data_type):
        return pa.large_list(_convert_field(data_type.value_field))
    if pa.types.is_list(data_type) or pa.types.is_fixed_size_list(data_type):
        return pa.list_(_convert_field(data_type.value_field), getattr(data_type, "list_size", -1))
    if pa.types.is_dictionary(data_type):
        value_type = _convert_type(data_type.value_type)
        return pa.dictionary(data_type.index_type, value_type, data_type.ordered)
    return data_type
