// A null pointer in an initial value is the same null as one in code, whatever bits a target gives it.

typedef struct {
    local int *place;
    int number;
} Slot;

kernel void null_initializers(global int *out)
{
    local int shared[2];
    size_t i = get_global_id(0);
    Slot slot = {0};
    local int *table[8] = {0};
    if (i & 1)
        slot.place = table[i] = shared;
    out[i] = (slot.place == 0) + 2 * (table[i] == 0);
}
