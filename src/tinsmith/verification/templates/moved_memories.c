/* The emulated board has the target's memories at other addresses. This replaces the library's weak
 * hook, as an application may, so that the NPU still gets the real ones. */
#include "{{ lib }}.h"

int tinsmith_port_map(const void *memory, size_t bytes, int is_written, uint64_t *bus_address)
{
    (void)is_written;
    const uint32_t address = (uint32_t)memory;
{% for name, memory in target.memories.items() if memory.npu_ports %}
    if (address >= {{ memory.address | hex }}u && address + bytes <= {{ (memory.address + memory.size) | hex }}u) { /* {{ name }} */
        *bus_address = address - {{ memory.address | hex }}u + {{ memory.bus_address | hex }}u;
        return {{ memory.npu_ports[0] }};
    }
{% endfor %}
    (void)address, (void)bytes, (void)bus_address;
    return -1;
}
