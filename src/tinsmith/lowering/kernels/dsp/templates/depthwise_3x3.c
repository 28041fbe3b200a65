{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% import "lowering/kernels/dsp/templates/assembly.c" as assembly %}
{% set T, words = "uint8_t" if sweep.is_unsigned else "int8_t", sweep.record_words %}
{% set addend = "0" if sweep.shift else "record[7]" %}
/* A 3x3 depthwise convolution sweeps along a row one channel at a time. The channel's record stays
 * in registers, and each column of three inputs is loaded once for all the outputs that it feeds.
 *
 * A record is {{ words }} words: the upper two weights of each column; the lowest weights of the first two
 * columns; the shift and the last weight; the bias{{ " and the multiplier" if sweep.shift else ", the multiplier and the addend" }}. */
#if USE_DSP
{% for rows in sweep.row_sets %}
/* One output row, where {{ "the window's rows %d to %d are" | format(rows[0], rows[-1]) if rows else "no row of the window is" }} on the input. */
{% call assembly.function("%s_rows_%d_%d" | format(name, rows.start, rows.stop), [read_from.parameter(lists_rows, T), T ~ " *output", "const uint32_t *records", "const uint32_t *records_end"]) %}
{{ sweep.assembly(rows) | join("\n") }}
{% endcall %}

{% endfor %}
#else
{% macro plain_channels(value) %}
UNROLL(1)
for (const uint32_t *record = records; record != records_end; record += {{ words }}, at++, to += {{ sweep.multiplier }}) {
    uint32_t sum = record[5];
{% for half in (0, 2, 4, 1, 3, 5, 6, 7, 9) %}
{% set row = "(%s)" % read_from.row("input[%d]" % (loop.index0 // 3), T) if lists_rows else "input" %}
{% set input = "%s[at + %d]" % (row, loop.index0 // 3 * sweep.row_step + loop.index0 % 3 * sweep.channels) %}
    ADD_PRODUCT(sum, {{ value.format(input=input, bit=2 ** loop.index0, padding=sweep.zero_point) }}, half_at(record, {{ half }}));
{% endfor %}
{% if sweep.is_unsigned %}
    output[to] = (uint8_t)clamp(requantized(sum, record[6], {{ addend }}, record[4], {{ sweep.negative_step }}), 0, UINT8_MAX);
{% else %}
    output[to] = finish(sum, record[6], {{ addend }}, record[4], {{ sweep.negative_step }});
{% endif %}
}
{%- endmacro %}
KERNEL void {{ name }}_row({{ read_from.parameter(lists_rows, T) }}, {{ T }} *output, const uint32_t *records,
    const uint32_t *records_end, const taps_t *down)
{
    /* A bit for each of the nine taps that is on the input. */
    const uint32_t rows_inside = ((UINT32_C(1) << 3 * down->count) - 1) << (down->count ? 3 * down->first : 0);

    for (int32_t x = 0, to = 0; x < {{ sweep.output_width }}; x++) {
        const int32_t left = x * {{ sweep.stride }} - {{ sweep.padding }};
        const uint32_t columns_inside = (uint32_t)(((uint32_t)left < {{ sweep.width }}) | ((uint32_t)(left + 1) < {{ sweep.width }}) << 1 |
                                                   ((uint32_t)(left + 2) < {{ sweep.width }}) << 2);
        const uint32_t inside = rows_inside & columns_inside * 0x49;
        int32_t at = left * {{ sweep.channels }} - down->first * {{ sweep.row_step }};

        if (inside == 0x1FF) {
            {{ plain_channels("{input}") | indent(12) }}
        } else {
            {{ plain_channels("inside & {bit} ? {input} : {padding}") | indent(12) }}
        }
    }
}
#endif

typedef struct {
    const uint32_t *records; /* [filter of the channel][channel] */
    window_t window;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows, T) }},
    {{ T }} *output, int32_t first_row, int32_t end_row, void *scratch)
{
    const int32_t top = first_input_row(&layer->window, first_row);
    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++, output += {{ sweep.output_width * sweep.channels * sweep.multiplier }}) {
        const taps_t down = taps_inside(&layer->window.rows, y);
        {{ read_from.parameter(lists_rows, T, "const row") }} = input + (down.count ? down.position - top : 0){{ " * %d" % (sweep.width * sweep.channels) if not lists_rows }};
        for (int32_t filter = 0; filter < {{ sweep.multiplier }}; filter++) {
            const uint32_t *const records = layer->records + filter * {{ words * sweep.channels }};
#if USE_DSP
{% for rows in sweep.row_sets %}
            if (down.count == {{ rows | length }}{{ " && down.first == %d" | format(rows.start) if 0 < rows | length < 3 }}) {
                {{ name }}_rows_{{ rows.start }}_{{ rows.stop }}(row, output + filter, records, records + {{ words * sweep.channels }});
            }
{% endfor %}
#else
            {{ name }}_row(row, output + filter, records, records + {{ words * sweep.channels }}, &down);
#endif
        }
    }
}
