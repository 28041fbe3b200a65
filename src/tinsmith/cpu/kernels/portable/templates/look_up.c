{% extends "cpu/kernels/portable/templates/elementwise.c" %}
{% block fields %}
    const {{ output | c_type }} *table;
{% endblock %}
{% block element %}
        output[i] = layer->table[(uint8_t)input[i]];
{% endblock %}
