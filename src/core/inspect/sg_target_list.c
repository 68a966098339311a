#include "core/inspect/sg_target_list.h"


void
sg_target_list_add(sg_target_list_t *list, const sg_target_t *target)
{
    int      order;
    size_t   middle, low = 0, high = list->n;
    uint8_t *text;

    while (low < high) {
        middle = (low + high) / 2;
        order = sg_str_compare(target->domain, list->target[middle].domain);

        if (order == 0) {
            list->target[middle].urls += target->urls;
            return;
        }

        if (order < 0) {
            high = middle;

        } else {
            low = middle + 1;
        }
    }

    if (list->n == SG_TARGETS_MAX) {
        list->overflowed = true;
        return;
    }

    memmove(&list->target[low + 1], &list->target[low],
            (list->n - low) * sizeof(sg_target_t));

    text = list->text[list->n++];

    list->target[low] = *target;
    list->target[low].domain = sg_str(text,
                                      sg_put(text, target->domain) - text);
}
