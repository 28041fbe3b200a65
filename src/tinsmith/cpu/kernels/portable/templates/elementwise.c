typedef struct {
{% block fields %}{% endblock %}
    int32_t row_size;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer,
    const {{ input | c_type }} *input, {{ output | c_type }} *output, int32_t first_row, int32_t end_row, void *scratch)
{
    const int32_t size = (end_row - first_row) * layer->row_size;
    (void)scratch;

    for (int32_t i = 0; i < size; i++) {
{% block element %}{% endblock %}
    }
}
