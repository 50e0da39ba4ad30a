/* The work items that share one call of `compute`, where it takes a long sum or maximum. Without
 * IN_TEAMS, a team is one item. All members must make the same calls of the functions below. */

#ifdef IN_TEAMS
#define MEMBER ((int)get_local_id(0))
#define MEMBERS ((int)get_local_size(0))
#else
#define MEMBER 0
#define MEMBERS 1
#endif

/* The member's share of the indices below `count`. */
#define SHARED_FOR(index, count) for (int index = MEMBER; index < (count); index += MEMBERS)

/* Each member gets the same result, since each combines all values in the same order. */
#ifdef IN_TEAMS
#define DEFINE_REDUCTION(name, type, combination)            \
    static type name(const step_data *self, type own)        \
    {                                                        \
        local type *all = (local type *)self->team;          \
        all[MEMBER] = own;                                   \
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); \
        type a = all[0];                                     \
        for (int i = 1; i < MEMBERS; i++) {                  \
            type b = all[i];                                 \
            a = combination;                                 \
        }                                                    \
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); \
        return a;                                            \
    }
#else
#define DEFINE_REDUCTION(name, type, combination)     \
    static type name(const step_data *self, type own) \
    {                                                 \
        return own;                                   \
    }
#endif

DEFINE_REDUCTION(team_sum, real, a + b)
DEFINE_REDUCTION(team_sums, floats, a + b)
DEFINE_REDUCTION(team_integer_sum, long, a + b)
DEFINE_REDUCTION(team_integer_sums, longs, a + b)
/* Floats hold every level exactly. */
DEFINE_REDUCTION(team_max, float, b > a ? b : a)
DEFINE_REDUCTION(team_maxima, floats, b > a ? b : a)
