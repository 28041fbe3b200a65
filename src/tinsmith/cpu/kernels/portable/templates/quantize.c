{% extends "cpu/kernels/portable/templates/elementwise.c" %}
{% block fields %}
    float scale;
    int32_t output_zero_point, output_min, output_max;
{% endblock %}
{% block element %}
        const float limit = 1.0e6f, steps = input[i] / layer->scale;
        const float bounded = steps > limit ? limit : steps > -limit ? steps : -limit;
        const float fraction = bounded - (float)(int32_t)bounded;
        const int32_t rounded = (int32_t)bounded + (fraction >= 0.5f) - (fraction <= -0.5f);
        output[i] = ({{ output | c_type }})clamp(rounded + layer->output_zero_point, layer->output_min, layer->output_max);
{% endblock %}
