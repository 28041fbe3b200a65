{% extends "cpu/kernels/portable/templates/elementwise.c" %}
{% block fields %}
    int32_t multiplier, shift, input_zero_point, output_zero_point, output_min, output_max;
{% endblock %}
{% block element %}
        const int32_t scaled = rescale(input[i] - layer->input_zero_point, layer->multiplier, layer->shift);
        output[i] = ({{ output | c_type }})clamp(scaled + layer->output_zero_point, layer->output_min, layer->output_max);
{% endblock %}
