/* {{ banner }}
 *
 * Only the {{ project.files.api }} that was generated with this file can read it. */

#define KERNELS { \
{{ macro_lines(kernels) }}
}
{% for run in image.bias_runs %}

#define BIAS_{{ loop.index0 }} { \
{{ macro_lines(run.values.astype("uint8")) }}
}
{% endfor %}
