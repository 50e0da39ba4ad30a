/* Disjoint sets of numbers. Each number points to another of its set; the leader, to itself. */
#ifndef DNN_QUANT_SETS_H
#define DNN_QUANT_SETS_H

static inline void dnn_sets_start(int *links, int count)
{
    for (int i = 0; i < count; i++)
        links[i] = i;
}

static inline int dnn_set_leader(int *links, int member)
{
    while (links[member] != member) {
        links[member] = links[links[member]];
        member = links[member];
    }
    return member;
}

/* The second set's leader leads both. */
static inline void dnn_sets_join(int *links, int first, int second)
{
    links[dnn_set_leader(links, first)] = dnn_set_leader(links, second);
}

#endif
