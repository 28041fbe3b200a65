{% macro element(at) %}
        fine = (uint32_t)a[{{ at }}] * for_a + (uint32_t)b[{{ at }}] * for_b + addend;
{% if has_doubts %}
        output[{{ at }}] = fine << {{ 32 - shift }} < doubtful ? {{ name }}_exactly(layer, a[{{ at }}], b[{{ at }}])
                                          : (int8_t)clamp((int32_t)fine >> {{ shift }}, low, high);
{% else %}
        output[{{ at }}] = (int8_t)clamp((int32_t)fine >> {{ shift }}, low, high);
{% endif %}
{% endmacro %}
typedef struct {
{% if has_doubts %}
    add_scaling_t scaling;
    uint32_t doubtful; /* a result whose fraction is below this may be one too high */
{% endif %}
    int32_t multipliers[2], addend, output_min, output_max, row_size;
} {{ name }}_t;

{% if has_doubts %}
KERNEL int8_t {{ name }}_exactly(const {{ name }}_t *layer, int32_t a, int32_t b)
{
    return add_pair(&layer->scaling, a, b);
}

{% endif %}
/* An ADD as one linear function, which was compared with the reference on every pair of inputs. */
KERNEL void {{ name }}(const {{ name }}_t *layer, const int8_t *a, const int8_t *b,
    int8_t *output, int32_t first_row, int32_t end_row, void *scratch)
{
    const uint32_t for_a = (uint32_t)layer->multipliers[0], for_b = (uint32_t)layer->multipliers[1];
    const uint32_t addend = (uint32_t)layer->addend{{ ", doubtful = layer->doubtful << %d" | format(32 - shift) if has_doubts }};
    const int32_t low = {{ "layer->output_min" if is_clamped else "INT8_MIN" }}, high = {{ "layer->output_max" if is_clamped else "INT8_MAX" }};
    int32_t left = (end_row - first_row) * layer->row_size;
    uint32_t fine;
    (void)scratch;

    for (; left >= 4; left -= 4, a += 4, b += 4, output += 4) {
{% for at in range(4) %}
{{ element(at) -}}
{% endfor %}
    }
    for (; left > 0; left--, a++, b++, output++) {
{{ element(0) }}    }
}
