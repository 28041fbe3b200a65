{# The plain C for depthwise_strip.c. #}
{% import "lowering/kernels/helium/templates/assembly.jinja" as asm %}
{% import "lowering/kernels/helium/templates/ending.jinja" as end %}
{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set taps = tap_inputs | length %}
{% set is_unrolled = taps <= 25 %}
static void {{ name }}_transpose({{ read_from.parameter(lists_rows) }}, {{ "int32_t first, " if lists_rows }}int8_t *planes, int32_t row, int32_t row_count, int32_t quads)
{
{% macro each_cell(value) %}
UNROLL(1)
for (int32_t x = 0; x < {{ transposer.columns }}; x++) {
    int8_t *const cell = planes + ({{ left }} + x) * {{ height }} + y;
    UNROLL_TWIN(16)
    for (int32_t channel = 0; channel < {{ [channels, 16] | min }}; channel++) {
        cell[channel * {{ plane_bytes }}] = {{ value }};
    }
}
{%- endmacro %}
    UNROLL(1)
    for (int32_t y = 0; y < {{ quad_rows }} * quads; y++, row++) {
        if (row >= 0 && row < row_count) {
            {{ each_cell("input[%s + x * %d + channel]" % ("row][first" if lists_rows else "row * %d" % row_bytes, channels)) | indent(12) }}
        } else {
            {{ each_cell(zero_point) | indent(12) }}
        }
    }
}

static void {{ name }}_filter(const int8_t *planes, int8_t *output, const int8_t *groups, int32_t group_count, int32_t rows)
{
    /* Where each tap's input is in a window, and where its weight is among a filter's. */
    static const int32_t inputs[] = {{ tap_inputs | c_value }}, places[] = {{ tap_weights | c_value }};

    for (; group_count > 0; group_count--, groups += {{ group_bytes }}) {
        const int8_t *const scaling = groups + {{ 64 * vectors }};
        UNROLL(1)
        for (int32_t lane = 0; lane < {{ ending.lanes }}; lane++) {
            const int8_t *const plane = planes + groups[{{ group_bytes - 4 }} + lane] * {{ plane_bytes }}, *const weights = groups + 16 * lane;
            const int32_t multiplier = helium_multiplier(scaling, lane), shift = helium_shift(scaling, lane);
            const uint32_t bias = helium_bias(scaling, lane);
{% if is_unrolled %}
            int32_t held[{{ taps }}];
            UNROLL_TWIN({{ taps }})
            for (int32_t tap = 0; tap < {{ taps }}; tap++) {
                held[tap] = weights[places[tap]];
            }
{% endif %}
            int32_t at = {{ end.first_filter(ending) }} + lane;
            UNROLL(1)
            for (int32_t row = 0; row < rows; row++) {
                UNROLL(1)
                for (int32_t x = 0; x < {{ filter.width }}; x++, at += {{ output_step }}) {
                    const int8_t *const window = plane + row * {{ row_step }} + x * {{ step }};
                    uint32_t sum = bias;
                    UNROLL_TWIN({{ taps if is_unrolled else 4 }})
                    for (int32_t tap = 0; tap < {{ taps }}; tap++) {
                        ADD_PRODUCT(sum, window[inputs[tap]], {{ "held[tap]" if is_unrolled else "weights[places[tap]]" }});
                    }
                    output[at] = (int8_t)({{ end.plain_result(ending, "sum", "multiplier", "shift") }});
                }
            }
        }
    }
}

{{ asm.twin(name, parameters) }}
{
    UNROLL(1)
    for (int32_t left = {{ groups }}, channel = 0; left > 0; left -= {{ groups_per_block }}, channel += 16) {
        {{ name }}_transpose(input{{ "," if lists_rows else " +" }} (channel < {{ last_block }} ? channel : {{ last_block }}), planes, row, row_count, quads);
        {{ name }}_filter(planes, output, groups + ({{ groups }} - left) * {{ group_bytes }}, left < {{ groups_per_block }} ? left : {{ groups_per_block }}, rows);
    }
}
