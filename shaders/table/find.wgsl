// Copied for each lookup, with the words in capitals filled in: the row that has this key, or -1.
fn find(KEYS) -> i64 {
    let hash = HASH;
    for (var probe = 0u; probe < PROBES; probe++) {
        let entry = param(BUCKETS_AT + ((hash + probe) & MASK));
        let row = entry - 1u;
        if entry == 0u || (MATCHES) {
            return i64(entry) - 1li;
        }
    }
    return -1li;
}
