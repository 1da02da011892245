-- The tables and functions of format 2. A released version of this file never changes.
-- Each call is one function, so it is one round trip, and its plans are kept without prepared statements.
-- Users' text is digested or in bytea, since text cannot hold NUL.

CREATE TABLE {schema}.format (version integer NOT NULL);
INSERT INTO {schema}.format VALUES (2);

CREATE TABLE {schema}.sessions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key_digest text COLLATE "C" NOT NULL UNIQUE,
    tenant_digest text COLLATE "C" NOT NULL,
    user_digest text COLLATE "C" NOT NULL,
    revision text NOT NULL,
    last_message_us bigint NOT NULL,
    expire_us bigint,
    receipt_count bigint NOT NULL,
    head bytea NOT NULL
);
CREATE INDEX sessions_of_tenant ON {schema}.sessions (tenant_digest, last_message_us, key_digest);
CREATE INDEX sessions_of_user ON {schema}.sessions (user_digest, last_message_us, key_digest);
CREATE INDEX sessions_expiring ON {schema}.sessions (expire_us) WHERE expire_us IS NOT NULL;

CREATE TABLE {schema}.messages (
    session bigint NOT NULL REFERENCES {schema}.sessions ON DELETE CASCADE,
    sequence bigint NOT NULL,
    pinned boolean NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (session, sequence)
);
-- On `pinned` too, so that the planner prefers it even while the table has no statistics.
CREATE INDEX messages_pinned ON {schema}.messages (session, pinned, sequence) WHERE pinned;

CREATE TABLE {schema}.state (
    session bigint NOT NULL REFERENCES {schema}.sessions ON DELETE CASCADE,
    key bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (session, key)
);

CREATE TABLE {schema}.summaries (
    session bigint PRIMARY KEY REFERENCES {schema}.sessions ON DELETE CASCADE,
    data bytea NOT NULL
);

-- A ring: a new receipt takes the slot of the oldest. Each index starts with a different column, so that no
-- plan can mistake one for the other.
CREATE TABLE {schema}.receipts (
    session bigint NOT NULL REFERENCES {schema}.sessions ON DELETE CASCADE,
    slot integer NOT NULL,
    name text COLLATE "C" NOT NULL UNIQUE,  -- The session's id and the receipt's digest.
    outcome text NOT NULL,
    PRIMARY KEY (session, slot)
);

-- Called each time, since a newer replica may migrate the schema under this one.
CREATE FUNCTION {schema}.check_format(known integer) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    found_version integer := (SELECT version FROM {schema}.format);
BEGIN
    IF found_version > known THEN
        RAISE SQLSTATE 'TK001' USING MESSAGE = found_version::text;
    END IF;
END $$;

CREATE FUNCTION {schema}.begin_write(known integer, wait_ms integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- A statement whose caller has given up must not wait for ever.
    PERFORM set_config('lock_timeout', wait_ms::text, true);
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    PERFORM {schema}.check_format(known);
END $$;

-- STABLE, so that all its queries see one snapshot.
CREATE FUNCTION {schema}.read_session(
    known integer, now_us bigint, wanted text, span_after bigint, span_before bigint, newest_first boolean,
    max_count bigint, max_bytes bigint, with_pinned boolean, with_state boolean, with_summary boolean,
    first_number bigint, last_number bigint, receipt_digest text,
    OUT revision text, OUT head bytea, OUT messages bytea[], OUT more boolean, OUT pinned bytea[],
    OUT state_keys bytea[], OUT state_values bytea[], OUT summary bytea, OUT sequences bigint[], OUT receipt text
) LANGUAGE plpgsql STABLE {planning} AS $$
DECLARE
    owner bigint;
    span refcursor;
    next_data bytea;
    size bigint := 0;
BEGIN
    PERFORM {schema}.check_format(known);
    SELECT s.id, s.revision, s.head INTO owner, revision, head FROM {schema}.sessions s
        WHERE s.key_digest = wanted AND coalesce(s.expire_us > now_us, true);
    IF owner IS NULL THEN
        RETURN;
    END IF;
    IF span_after IS NOT NULL THEN
        IF newest_first THEN
            OPEN span FOR SELECT m.data FROM {schema}.messages m
                WHERE m.session = owner AND m.sequence > span_after AND m.sequence < span_before
                ORDER BY m.sequence DESC;
        ELSE
            OPEN span FOR SELECT m.data FROM {schema}.messages m
                WHERE m.session = owner AND m.sequence > span_after AND m.sequence < span_before
                ORDER BY m.sequence;
        END IF;
        messages := ARRAY[]::bytea[];
        LOOP
            FETCH span INTO next_data;
            more := FOUND;
            EXIT WHEN NOT more OR cardinality(messages) = max_count OR size >= max_bytes;
            messages := array_append(messages, next_data);
            size := size + octet_length(next_data);
        END LOOP;
        CLOSE span;
    END IF;
    IF with_pinned THEN
        pinned := ARRAY(SELECT m.data FROM {schema}.messages m
            WHERE m.session = owner AND m.pinned ORDER BY m.sequence);
    END IF;
    IF with_state THEN
        SELECT array_agg(s.key), array_agg(s.value) INTO state_keys, state_values FROM {schema}.state s
            WHERE s.session = owner;
    END IF;
    IF with_summary THEN
        SELECT s.data INTO summary FROM {schema}.summaries s WHERE s.session = owner;
    END IF;
    IF first_number IS NOT NULL THEN
        sequences := ARRAY(SELECT m.sequence FROM {schema}.messages m
            WHERE m.session = owner AND m.sequence BETWEEN first_number AND last_number ORDER BY 1);
    END IF;
    IF receipt_digest IS NOT NULL THEN
        SELECT r.outcome INTO receipt FROM {schema}.receipts r WHERE r.name = owner || ':' || receipt_digest;
    END IF;
END $$;

-- The session's row is the lock: of two writers with one revision, the second waits and then matches nothing.
CREATE FUNCTION {schema}.commit_change(
    known integer, wait_ms integer, now_us bigint, wanted text, tenant text, of_user text,
    expected text, new_revision text, new_head bytea, new_last_message_us bigint, new_expire_us bigint,
    removed bigint[], added bigint[], added_data bytea[], added_pinned bigint[],
    state_keys bytea[], state_values bytea[], removed_keys bytea[], new_summary bytea,
    receipt_digest text, receipt_text text, receipts_kept integer
) RETURNS boolean LANGUAGE plpgsql {planning} AS $$
DECLARE
    owner bigint;
    receipts bigint := (receipt_digest IS NOT NULL)::integer;
BEGIN
    PERFORM {schema}.begin_write(known, wait_ms);
    IF expected IS NULL THEN
        -- An expired session of this name may not have been swept yet.
        DELETE FROM {schema}.sessions s WHERE s.key_digest = wanted AND coalesce(s.expire_us <= now_us, false);
        INSERT INTO {schema}.sessions
            (key_digest, tenant_digest, user_digest, revision, last_message_us, expire_us, receipt_count, head)
            VALUES (wanted, tenant, of_user, new_revision, new_last_message_us, new_expire_us, receipts, new_head)
            ON CONFLICT (key_digest) DO NOTHING RETURNING id INTO owner;
    ELSE
        UPDATE {schema}.sessions s SET revision = new_revision, last_message_us = new_last_message_us,
                expire_us = new_expire_us, receipt_count = s.receipt_count + receipts, head = new_head
            WHERE s.key_digest = wanted AND s.revision = expected AND coalesce(s.expire_us > now_us, true)
                AND (SELECT 1 FROM {schema}.receipts r WHERE r.name = s.id || ':' || receipt_digest) IS NULL
            RETURNING s.id, s.receipt_count INTO owner, receipts;
    END IF;
    IF owner IS NULL THEN
        RETURN false;
    END IF;
    IF removed IS NOT NULL THEN
        DELETE FROM {schema}.messages m WHERE m.session = owner AND m.sequence = ANY (removed);
    END IF;
    IF added IS NOT NULL THEN
        INSERT INTO {schema}.messages
            SELECT owner, n, coalesce(n = ANY (added_pinned), false), d FROM unnest(added, added_data) a (n, d);
    END IF;
    IF removed_keys IS NOT NULL THEN
        DELETE FROM {schema}.state s WHERE s.session = owner AND s.key = ANY (removed_keys);
    END IF;
    IF state_keys IS NOT NULL THEN
        INSERT INTO {schema}.state SELECT owner, k, v FROM unnest(state_keys, state_values) a (k, v)
            ON CONFLICT (session, key) DO UPDATE SET value = excluded.value;
    END IF;
    IF new_summary IS NOT NULL THEN
        INSERT INTO {schema}.summaries VALUES (owner, new_summary)
            ON CONFLICT (session) DO UPDATE SET data = excluded.data;
    END IF;
    IF receipt_digest IS NOT NULL THEN
        INSERT INTO {schema}.receipts
            VALUES (owner, receipts % receipts_kept, owner || ':' || receipt_digest, receipt_text)
            ON CONFLICT (session, slot) DO UPDATE SET name = excluded.name, outcome = excluded.outcome;
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION {schema}.delete_session(known integer, wait_ms integer, now_us bigint, wanted text, expected text)
RETURNS boolean LANGUAGE plpgsql {planning} AS $$
BEGIN
    PERFORM {schema}.begin_write(known, wait_ms);
    DELETE FROM {schema}.sessions s WHERE s.key_digest = wanted AND coalesce(s.revision = expected, true)
        AND coalesce(s.expire_us > now_us, true);
    RETURN FOUND;
END $$;

CREATE FUNCTION {schema}.delete_user(
    known integer, wait_ms integer, now_us bigint, of_user text, batch integer, OUT live bigint, OUT more boolean
) LANGUAGE plpgsql {planning} AS $$
BEGIN
    PERFORM {schema}.begin_write(known, wait_ms);
    WITH gone AS (
        DELETE FROM {schema}.sessions s
        WHERE s.id = ANY (ARRAY(SELECT id FROM {schema}.sessions WHERE user_digest = of_user LIMIT batch))
        RETURNING s.expire_us
    ) SELECT count(*) INTO live FROM gone WHERE coalesce(gone.expire_us > now_us, true);
    more := EXISTS (SELECT FROM {schema}.sessions WHERE user_digest = of_user);
END $$;

CREATE FUNCTION {schema}.list_heads(
    known integer, now_us bigint, tenant text, of_user text, below_us bigint, below_digest text, max_count bigint
) RETURNS bytea[] LANGUAGE plpgsql STABLE {planning} AS $$
BEGIN
    PERFORM {schema}.check_format(known);
    IF of_user IS NULL THEN
        RETURN ARRAY(SELECT s.head FROM {schema}.sessions s
            WHERE s.tenant_digest = tenant AND (s.last_message_us, s.key_digest) < (below_us, below_digest)
                AND coalesce(s.expire_us > now_us, true)
            ORDER BY s.last_message_us DESC, s.key_digest DESC LIMIT max_count);
    END IF;
    RETURN ARRAY(SELECT s.head FROM {schema}.sessions s
        WHERE s.user_digest = of_user AND (s.last_message_us, s.key_digest) < (below_us, below_digest)
            AND coalesce(s.expire_us > now_us, true)
        ORDER BY s.last_message_us DESC, s.key_digest DESC LIMIT max_count);
END $$;

-- Replicas sweep side by side, so each skips what another has locked.
CREATE FUNCTION {schema}.sweep(known integer, wait_ms integer, now_us bigint, batch integer)
RETURNS boolean LANGUAGE plpgsql {planning} AS $$
BEGIN
    PERFORM {schema}.begin_write(known, wait_ms);
    DELETE FROM {schema}.sessions s WHERE s.id = ANY (ARRAY(
        SELECT id FROM {schema}.sessions WHERE expire_us <= now_us LIMIT batch FOR UPDATE SKIP LOCKED));
    RETURN FOUND;
END $$;
