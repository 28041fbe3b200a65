/* {{ banner }}
 *
 * Interrupt-driven inference on a stream of frames. The CPU sleeps while the NPU works, and the
 * next frame may be written during an inference. */
#ifndef FIRMWARE_CONTINUOUS_H
#define FIRMWARE_CONTINUOUS_H

#include "{{ lib }}.h"
{% for kind, tensors in (("input", program.graph.inputs), ("output", program.graph.outputs)) %}

typedef struct {
{% for _ in tensors %}
    {{ lib }}_{{ kind }}_{{ loop.index0 }}_t {{ kind }}_{{ loop.index0 }}[{{ LIB }}_{{ kind | upper }}_{{ loop.index0 }}_ELEMENTS];
{% endfor %}
} {{ kind }}_frame_t;

extern {{ kind }}_frame_t {{ kind }}_frame; /* in the section {{ kind }}_data_sec */
{% endfor %}

/* For the sensor's interrupt: if a frame is wanted, fill input_frame and say that it arrived. */
int frame_is_wanted(void);
void frame_arrived(void);

/* Calls on_result whenever output_frame is new, until it returns 0 or an inference fails. */
int infer_continuously(void *arena, int (*on_result)(void));

#endif
