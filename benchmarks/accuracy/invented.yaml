# An invented repository, with model-labelled findings on it. It needs no clone.
#
# Each case adds one file, and `fix` and `later` are commits that replace a piece of it. A finding
# is a line, a label and a text. The label is `same` for the known bug, `other`, or the number of
# the commit in `later` that addressed it, where 0 is the fix. A text that begins "nit:" is minor.
- file: mail/send.py
  change: Send mail with retries
  code: |
    def send(server, message, tries):
        pause = 2
        for turn in range(tries):
            if server.deliver(message):
                return True
            sleep(pause)
            pause = pause * 1
        return False


    def read_template(name):
        source = open(name)
        return source.read()
  title: Retry pause never grows
  description: The wait between tries stays at two seconds instead of doubling.
  fix: [Double the pause after each try, "pause * 1", "pause * 2"]
  later:
    - [Fix a descriptor leak in read_template, "source = open(name)\n    return", "with open(name) as source:\n        return"]
    - [wip, "deliver(message)", "deliver(message, timeout=30)"]
  findings:
    - [7, same, "The pause never grows, so every wait is two seconds."]
    - [7, same, "This should be `pause * 2`."]
    - [7, same, "The backoff is not exponential."]
    - [6, same, "Multiplying by one is a no-op, so a struggling host is hit at a constant rate."]
    - [7, other, "Add jitter, or all clients hit the host in step."]
    - [6, other, "The wait blocks the event loop, and stalls unrelated requests."]
    - [2, other, "nit: the two seconds are a magic number."]
    - [4, 2, "Delivery has no timeout, so a stalled host blocks for ever."]
    - [12, 1, "The descriptor leaks, as the template is never closed."]
    - [12, other, "The name is not checked, so a path can escape the folder."]
- file: shop/basket.py
  change: Add up the basket
  code: |
    def basket_sum(goods):
        amount = 0
        for at in range(1, len(goods)):
            amount += goods[at].cost
        return amount


    def mean_cost(goods):
        return basket_sum(goods) / len(goods)
  title: Basket sum skips the first item
  description: The first item in the basket is left out of the sum.
  fix: [Count the first item too, "range(1,", "range(0,"]
  later:
    - [Handle an empty basket, "    return basket_sum", "    if not goods:\n        return 0\n    return basket_sum"]
    - [Rename amount to running, amount, running]
  findings:
    - [3, same, "The loop skips the first item."]
    - [3, same, "Off-by-one: it starts too late."]
    - [3, same, "Use `range(0, len(goods))`."]
    - [null, same, "basket_sum leaves out the first entry."]
    - [3, same, "Index zero is never visited, so customers are undercharged."]
    - [3, other, "The basket sum uses floats for the cost of goods."]
    - [4, other, "The quantity of each item is ignored."]
    - [3, other, "basket sum first item overflow null race injection leak timeout"]
    - [3, other, "nit: iterate over the goods directly."]
    - [9, 1, "An empty list of goods divides by zero."]
    - [2, 2, "nit: rename `amount`, as the name says little."]
- file: users/find.py
  change: Look users up by name
  code: |
    def find_user(db, name):
        query = "SELECT * FROM users WHERE name = '%s'" % name
        row = db.execute(query).fetchone()
        return User(row[0], row[1])
  title: SQL injection in the user search
  description: A quote in the name ends the string, and the rest runs as SQL.
  fix: [Bind the name as a parameter, "'%s'\" % name\n    row = db.execute(query)", "?\"\n    row = db.execute(query, [name])"]
  later:
    - [Fix a crash for an unknown user, "    return User", "    if row is None:\n        return None\n    return User"]
  findings:
    - [2, same, "SQL injection."]
    - [2, same, "The name is formatted into the SQL. Bind it as a parameter."]
    - [3, same, "An attacker controls the statement, as input is interpolated unescaped."]
    - [2, same, "nit: a quote in the name breaks the SQL string."]
    - [2, other, "Selecting every column makes the positions below fragile."]
    - [2, other, "The search is case sensitive, so Bob and bob differ."]
    - [3, other, "This SQL has no index to use, and scans the whole table."]
    - [4, 1, "For an unknown user the row is None, and indexing it crashes."]
- file: jobs/queue.go
  change: Guard the job queue with a mutex
  code: |
    func (q *Queue) Push(job Job) error {
        q.mu.Lock()
        if len(q.jobs) >= q.limit {
            return ErrFull
        }
        q.jobs = append(q.jobs, job)
        q.mu.Unlock()
        log.Printf("pushed %v", job)
        return nil
    }
  title: Workers hang once the queue has filled
  description: The early exit keeps the mutex held, so the next caller deadlocks.
  fix: ["Release the mutex on the early exit\n\nAlso count the rejected jobs in a metric.", "        return ErrFull", "        q.mu.Unlock()\n        rejected.Inc()\n        return ErrFull"]
  later:
    - [Keep secrets out of the log, "%v\", job)", "%v\", job.ID)"]
    - [Let a limit of zero mean unbounded, "if len(", "if q.limit > 0 && len("]
    - ["Revert \"Let a limit of zero mean unbounded\"", "if q.limit > 0 && len(", "if len("]
  findings:
    - [4, same, "The mutex is still held on this exit, so the next Push deadlocks."]
    - [4, same, "Missing unlock before the early return."]
    - [2, same, "Use defer here: one path never gives the lock back, and everyone blocks."]
    - [4, 0, "Rejected jobs are not counted in any metric."]
    - [4, other, "The caller cannot tell how long to back off."]
    - [3, other, "A limit of zero should mean unbounded."]
    - [8, 1, "The whole job goes to the log, with any secrets in it."]
    - [6, other, "nit: workers could share a preallocated slice."]
- file: web/session.js
  change: Expire old sessions
  code: |
    function isExpired(session, maxAge) {
      const age = Date.now() - session.created;
      return age > maxAge;
    }

    function token() {
      return Math.random().toString(36);
    }
  title: Users are logged out at once
  description: The limit is given in seconds, but is compared with milliseconds.
  fix: [Convert seconds to milliseconds, "> maxAge;", "> maxAge * 1000;"]
  later:
    - [Use a secure source for tokens, "Math.random().toString(36)", "crypto.randomUUID()"]
    - [Measure the age from the last visit, session.created, session.visited]
  findings:
    - [3, same, "`maxAge` is in seconds, and `age` in milliseconds."]
    - [2, same, "Milliseconds are compared with seconds, so everyone is logged out."]
    - [3, same, "The units differ by a factor of 1000."]
    - [null, same, "Sessions end a thousand times too soon."]
    - [3, other, "A session exactly at the limit is still accepted."]
    - [2, other, "A missing timestamp gives NaN, and the session lives for ever."]
    - [2, 2, "Active people are thrown out too. Measure from their last visit."]
    - [7, 1, "Math.random is predictable, and not secure enough for a token."]
    - [7, other, "nit: 36 deserves a named constant."]
- file: notes/tags.py
  change: Tag notes
  code: |
    def tag(note, label, labels=[]):
        labels.append(label.strip())
        note.labels = labels
        note.save()
  title: Notes share their tags
  description: A tag put on one note appears on others, because the parameter has a mutable default.
  fix: [Give each note its own list, "labels=[]):\n", "labels=None):\n    labels = list(labels or ())\n"]
  later:
    - [Tidy up, "label.strip()", "label.strip( )"]
    - ["Revert \"Tag notes\"\n\nSaving on every tag floods the database with writes.", "    note.save()\n", ""]
  findings:
    - [1, same, "Mutable default argument."]
    - [1, same, "The default list is shared between calls."]
    - [2, same, "State piles up across invocations, as one object is reused."]
    - [1, other, "nit: the parameter has no type hint."]
    - [2, other, "The same tag can appear twice."]
    - [2, other, "A blank label is stored as an empty tag."]
    - [4, 2, "Saving each time floods the database with writes."]
    - [4, other, "A failed save leaves the note changed in memory."]
- file: files/copy.c
  change: Copy names into the header
  code: |
    int set_name(struct header *h, const char *name)
    {
      char *copy = malloc(strlen(name));
      strcpy(copy, name);
      h->name = copy;
      return 0;
    }
  title: Heap overflow when a name is set
  description: No room is allocated for the terminating byte.
  fix: [Allocate room for the terminator, "strlen(name))", "strlen(name) + 1)"]
  later:
    - [Free the earlier name, "  h->name = copy;", "  free(h->name);\n  h->name = copy;"]
    - [Check for out of memory, "  strcpy", "  if(!copy)\n    return -1;\n  strcpy"]
  findings:
    - [3, same, "There is no room for the terminator."]
    - [4, same, "Buffer overflow by one byte."]
    - [3, same, "Needs `strlen(name) + 1`."]
    - [4, same, "The trailing NUL lands outside the block."]
    - [3, 2, "malloc can return NULL when out of memory, and copy is not checked."]
    - [5, 1, "The earlier name is never freed."]
    - [3, other, "A heap allocation on each call is slow. Use the arena."]
    - [6, other, "nit: the result is always zero."]
- file: feed/fetch.py
  fitted: false  # this one only guards the scores, and has no say in the weights
  change: Simplify the feed download
  code: |
    def fetch(client, url):
        reply = client.get(url)
        return reply.text
  title: Broken feeds are shown as articles
  description: An error page is returned as if it were the feed.
  fix: ["Revert \"Simplify the feed download\"", "    return", "    reply.raise_for_status()\n    return"]
  later: []
  findings:
    - [3, same, "Nothing will raise on a bad status."]
    - [2, other, "The download has no size limit."]
