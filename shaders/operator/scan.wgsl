// Inclusive running sum. Each thread sums a run, the team scans those sums, and each thread then
// writes its run from the right starting value. State: a total for each channel.

fn combine(earlier: vec4u, later: vec4u, level: u32) -> vec4u {
    return pack(first(earlier) + first(later), In());
}

fn process(slot: Slot) -> u32 {
    let team = team_of(slot.thread, CHANNELS);
    for (var first_channel = 0u; first_channel < CHANNELS; first_channel += team.count) {
        let channel = first_channel + team.index;
        let records = select(0u, slot.records, channel < CHANNELS);
        var total = load_pair(channel);
        for (var tile = 0u; tile < slot.records; tile += team.width * RUN) {
            let start = tile + team.member * RUN;
            let end = min(start + RUN, records);
            var sum = In();
            for (var i = start; i < end; i++) {
                sum += input(i32(i * CHANNELS + channel));
            }
            let prefix = team_prefix(team, pack(sum, In()));
            sum = second(total) + select(first(prefix.before), In(), team.member == 0u);
            for (var i = start; i < end; i++) {
                sum += input(i32(i * CHANNELS + channel));
                output(i * CHANNELS + channel, first(total) + opaque(sum));
            }
            total = add_to_total(total, first(prefix.total));
        }
        storageBarrier();
        if team.member == 0u && channel < CHANNELS {
            save_pair(channel, total);
        }
    }
    return slot.records;
}
