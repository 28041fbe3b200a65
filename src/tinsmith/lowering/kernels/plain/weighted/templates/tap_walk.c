/* The taps of a window that fall on the input. Steps count elements.
 * If the values are a list of rows, `value_gap` is from the start of a row to its first tap. */
typedef struct {
    int32_t columns;                /* may be 0 */
    int32_t value_step, value_gap;  /* to the next tap, and from after a row's last to the next row */
    int32_t weight_step, weight_gap;
    int32_t channels, rows;
} tap_walk_t;
