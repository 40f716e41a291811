/* Shared memory with store buffers, for a model that defines WRITERS, WORDS and DEPTH.
 *
 * Stores to different words become visible in any order, which is weaker than x86. A release waits
 * for the stores before it. A sequentially consistent write is a fence and then a plain assignment.
 *
 * A model names each mutant by `#define NAME (mutant == N)`, where check-models finds it. */

byte memory[WORDS];
byte mutant;

typedef Buffer {
    byte length;
    byte word[DEPTH];
    byte value[DEPTH];
    bool releases[DEPTH]
};
Buffer buffers[WRITERS];
hidden byte at;

#define drained(me) (buffers[me].length == 0)

inline choose_mutant() {
    c_code { now.mutant = atoi(getenv("MUTANT")); }
}

inline store(me, where, what, release) {
    d_step {
        buffers[me].length < DEPTH;
        at = buffers[me].length;
        buffers[me].word[at] = where;
        buffers[me].value[at] = what;
        buffers[me].releases[at] = release;
        buffers[me].length++
    }
}

inline load(me, where, into) {
    d_step {
        into = memory[where];
        for (at : 0 .. buffers[me].length - 1) {
            into = (buffers[me].word[at] == where -> buffers[me].value[at] : into)
        }
        skip
    }
}

#define word_at(i) buffers[me].word[i]
#define may_pass(i) (buffers[me].length > i && !buffers[me].releases[i] && \
    word_at(i) != word_at(0) && word_at(i) != word_at(i - 1))

inline drain(which) {
    memory[word_at(which)] = buffers[me].value[which];
    buffers[me].length--;
    for (at : which .. buffers[me].length - 1) {
        word_at(at) = word_at(at + 1);
        buffers[me].value[at] = buffers[me].value[at + 1];
        buffers[me].releases[at] = buffers[me].releases[at + 1]
    }
    at = buffers[me].length;
    word_at(at) = 0;
    buffers[me].value[at] = 0;
    buffers[me].releases[at] = false
}

/* DEPTH is at most 3. */
proctype cache(byte me) {
end:
    do
    :: d_step { !drained(me) -> drain(0) }
    :: d_step { may_pass(1) -> drain(1) }
#if DEPTH > 2
    :: d_step { may_pass(2) -> drain(2) }
#endif
    od
}
