{% extends "cpu/kernels/portable/templates/elementwise.c" %}
{% block fields %}
    float scale;
    int32_t zero_point;
{% endblock %}
{% block element %}
        output[i] = (float)(input[i] - layer->zero_point) * layer->scale;
{% endblock %}
