{% macro locate(cursor, row, offset) %}
{{ "((const int8_t *const *)%s->input)[%s] + %s" % (cursor, row, offset) if lists_rows else "(const int8_t *)%s->input + %s" % (cursor, offset) }}
{%- endmacro %}
/* Word i becomes first[i] + 65536 * second[i]. A column has {{ pairs }} such words for each value. */
static inline uint32_t *{{ name }}_run(const int8_t *first, const int8_t *second, uint32_t *column, int32_t count)
{
    UNROLL(1)
    for (const int8_t *const end = first + (count & ~3); first != end; first += 4, second += 4, column += {{ 4 * pairs }}) {
{% for i in range(4) %}
        column[{{ i * pairs }}] = (uint32_t)first[{{ i }}] + ((uint32_t)second[{{ i }}] << 16);
{% endfor %}
    }
    UNROLL(1)
    for (const int8_t *const end = first + (count & 3); first != end; column += {{ pairs }}) {
        *column = (uint32_t)*first++ + ((uint32_t)*second++ << 16);
    }
    return column;
}

/* Two windows that meet the padding, or have gaps. */
KERNEL void {{ name }}_by_taps(const patch_source_t *patches, const patch_cursor_t *first, const patch_cursor_t *second,
    uint32_t *column)
{
    const window_axis_t rows = patches->window.rows, columns = patches->window.columns;
    const int32_t channels = patches->channels, last_x = columns.input - columns.taps;
    /* Away from the sides, a row of a window is one run. */
    const int is_whole = columns.dilation == 1 && first->x >= 0 && first->x <= last_x && second->x >= 0 && second->x <= last_x;
    const int32_t step = is_whole ? columns.taps : columns.dilation, run = is_whole ? columns.taps * channels : channels;

    UNROLL(1)
    for (int32_t y = 0; y < rows.taps * rows.dilation; y += rows.dilation) {
        UNROLL(1)
        for (int32_t x = 0; x < columns.taps * columns.dilation; x += step) {
            const int8_t *from_first = patches->padding, *from_second = patches->padding;
{% for at in ("first", "second") %}
            if ((uint32_t)({{ at }}->y + y) < (uint32_t)rows.input && (uint32_t)({{ at }}->x + x) < (uint32_t)columns.input) {
{% set row = "%s->y + y - %s->top" % (at, at) %}
                from_{{ at }} = {{ locate(at, row, "(%s%s->x + x) * channels" % ("" if lists_rows else "(%s) * columns.input + " % row, at)) }};
            }
{% endfor %}
            column = {{ name }}_run(from_first, from_second, column, run);
        }
    }
}

/* The next two windows. The cursor stays at the last one, which `further` windows lead to. */
KERNEL void {{ name }}(const patch_source_t *patches, patch_cursor_t *cursor, int32_t further, uint32_t *column)
{
    const window_t *const window = &patches->window;
    const uint32_t rows = patches->inside_rows, columns = patches->inside_columns;
    const int32_t y = cursor->y, x = cursor->x;
    if (further > 0) {
        advance_patch(window, cursor);
    }
    if ((uint32_t)y < rows && (uint32_t)x < columns && (uint32_t)cursor->y < rows && (uint32_t)cursor->x < columns) {
        const int32_t channels = patches->channels, row_size = {{ "0" if lists_rows else "window->columns.input * channels" }};
        const int32_t run = window->columns.taps * channels, apart = (cursor->y - y) * row_size + (cursor->x - x) * channels;
        int32_t at = (y - cursor->top) * row_size + x * channels;
        UNROLL(1)
        for (int32_t row = window->rows.taps; row > 0; row--, at += row_size) {
{% if lists_rows %}
            const int32_t tap = window->rows.taps - row - cursor->top;
{% endif %}
            column = {{ name }}_run({{ locate("cursor", "y + tap", "at") }}, {{ locate("cursor", "cursor->y + tap", "at + apart") }}, column, run);
        }
    } else {
        const patch_cursor_t first = {cursor->input, cursor->top, y, x, 0};
        {{ name }}_by_taps(patches, &first, cursor, column);
    }
    if (further > 1) {
        advance_patch(window, cursor);
    }
}
