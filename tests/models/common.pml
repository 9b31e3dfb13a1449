/* What the models share. A statement is one access to shared memory, unless it is `atomic`: one
 * locked instruction, or a section under a lock whose data nobody reads without it. */

#define NONE 255

inline cas(word, expected, desired, succeeded)
{
    d_step {
        succeeded = (word == expected);
        word = (succeeded -> desired : word)
    }
}

/* What a CAS would be if it did not compare. */
inline blind_store(word, desired, succeeded)
{
    d_step { word = desired; succeeded = true }
}

inline exchange(word, desired, old)
{
    d_step { old = word; word = desired }
}

inline lock_take(lock)
{
    d_step { !lock -> lock = true }
}

inline lock_drop(lock)
{
    lock = false
}
