// Splits the workgroup into equal teams, one for each channel or group, and scans within a team.
// The operator supplies `fn combine(earlier: vec4u, later: vec4u, level: u32) -> vec4u`, where
// `later` covers 2^level members.

struct Team {
    thread: u32,
    index: u32,
    member: u32,
    width: u32,
    // Teams in the workgroup: how far `index` moves for the next pass.
    count: u32,
}

fn team_of(thread: u32, jobs: u32) -> Team {
    let shift = firstLeadingBit(max(THREADS / max(jobs, 1u), 1u));
    let width = 1u << shift;
    return Team(thread, thread >> shift, thread & (width - 1u), width, THREADS >> shift);
}

struct Prefix {
    // All earlier members combined; meaningless for member 0.
    before: vec4u,
    total: vec4u,
}

fn team_prefix(team: Team, own: vec4u) -> Prefix {
    var sum = own;
    for (var level = 0u; (1u << level) < team.width; level++) {
        post(team.thread, sum);
        workgroupBarrier();
        if team.member >= (1u << level) {
            sum = combine(peek(team.thread - (1u << level)), sum, level);
        }
        workgroupBarrier();
    }
    post(team.thread, sum);
    workgroupBarrier();
    let prefix = Prefix(peek(team.thread - 1u), peek(team.thread - team.member + team.width - 1u));
    workgroupBarrier();
    return prefix;
}
