{% set T = value | c_type %}
typedef struct {
    {{ inner }}_t inner;
    int32_t output_rows;
{% if edges is not none %}
    row_list_t rows;
{% if pads %}
    const void *padding; /* a row that stands for zeros */
{% endif %}
{% endif %}
} {{ name }}_t;

{% if edges is not none %}
/* Hands a kernel the list of its input's rows, which lie in a ring and in the new frames. */
{% endif %}
KERNEL void {{ name }}(const {{ name }}_t *layer,
    {% for operand in (["frames", "ring"] + edges if edges is not none else []) + ["skip"] * adds %}const void *{{ operand }}, {% endfor %}{{ T }} *output, int32_t first_row, int32_t end_row, void *scratch)
{
{% if edges is not none %}
    const void *const sources[] = {{ (["ring", "frames"] + edges + ["layer->padding"] * pads) | c_value }};
{% endif %}
    (void)first_row, (void)end_row;
    {{ inner }}(&layer->inner, {{ "list_rows(&layer->rows, sources, scratch), " if edges is not none }}{{ "(const %s *)skip, " % T if adds }}output, 0, layer->output_rows, scratch);
}
