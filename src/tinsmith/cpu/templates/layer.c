/* {{ label | c_comment }}: {{ signature }} */
static void {{ name }}({% for index in inputs %}const void *input{{ index }}, {% endfor %}void *output, int32_t first_row, int32_t end_row{{ ", void *scratch" if kernel.scratch_bytes else "" }})
{
{% for call in kernel.invocations %}
    static const {{ call.parameters_type }} layer{{ loop.index0 or "" }} = {
{{ call.fields | c_members | packed(8) }}
    };
{% endfor %}
{% for call in kernel.invocations %}
    {{ call.routine.name }}(&layer{{ loop.index0 or "" }}, {% for index in call.inputs %}input{{ index }}, {% endfor %}output, first_row, end_row, {{ "scratch" if kernel.scratch_bytes else "NULL" }});
{% endfor %}
{% if kernel.rows.accumulates %}
    {{ LIB }}_TRACE({{ node }}, output, 0, end_row == {{ kernel.rows.count }} ? {{ row_bytes }} : 0);
{% else %}
    {{ LIB }}_TRACE({{ node }}, output, first_row * {{ row_bytes }}, (end_row - first_row) * {{ row_bytes }});
{% endif %}
}
