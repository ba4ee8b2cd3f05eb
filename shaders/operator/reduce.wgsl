// One value for each group of records. A team folds one channel of one group; with many groups, a
// team is one thread. The operator supplies `fold` and `fold_into` (reduce_sum or reduce_extreme).
// Parameters: zero, the group size, the value that folding ignores.
// State: the open group's value for each channel, then how many records it has.

fn combine(earlier: vec4u, later: vec4u, level: u32) -> vec4u {
    return pack(fold(first(earlier), first(later)), In());
}

fn process(slot: Slot) -> u32 {
    let size = param(1u);
    let neutral = vec4u(param(2u), 0u, 0u, 0u);
    let filled = state(FILLED_AT);
    // Positions count from the start of the open group.
    let end = filled + slot.records;
    let groups = end / size + u32(end % size != 0u);
    let finished = select(end / size, groups, slot.ends_stream);
    let team = team_of(slot.thread, groups * CHANNELS);
    for (var first_job = 0u; first_job < groups * CHANNELS; first_job += team.count) {
        let job = first_job + team.index;
        let group = min(job / CHANNELS, groups);
        let channel = job % CHANNELS;
        let stop = select(0u, min(group * size + size, end), group < groups);
        var value = first(neutral);
        for (var i = max(group * size, filled) + team.member; i < stop; i += team.width) {
            value = fold(value, input(i32((i - filled) * CHANNELS + channel)));
        }
        let carried = select(neutral, load_pair(channel), group == 0u && filled != 0u);
        let total = fold_into(carried, first(team_prefix(team, pack(value, In())).total));
        storageBarrier();
        if team.member == 0u && group < finished {
            output(job, first(total));
        } else if team.member == 0u && group < groups {
            save_pair(channel, total);
        }
    }
    storageBarrier();
    if slot.thread == 0u {
        set_state(FILLED_AT, end % size);
    }
    return finished;
}
