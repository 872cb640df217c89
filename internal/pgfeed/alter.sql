-- Locks a sequence, checks that it is as the feeder read it, alters it and records that in its comment.
-- The setting ticketd.change holds the arguments as JSON, so that no name or comment becomes SQL here.
DO $$
DECLARE
  change json := current_setting('ticketd.change');
  id oid := change->>'oid';
  target text := id::regclass;
  step int8 := change->>'increment';
  new_min int8 := change->>'newMin';
  new_max int8 := change->>'newMax';
  reached int8;
  resume int8;
BEGIN
  IF NOT EXISTS (SELECT FROM pg_sequence WHERE seqrelid = id) THEN
    RAISE SQLSTATE 'TD001';
  END IF;

  -- LOCK does not take a sequence. This waits for each transaction that has drawn from it, and keeps others out.
  EXECUTE format('ALTER SEQUENCE %s NO CYCLE', target);
  EXECUTE format('SELECT last_value FROM %s', target) INTO reached;

  IF target::regclass <> id
    OR ({owner}) IS DISTINCT FROM change->>'owner'
    OR coalesce(obj_description(id, 'pg_class'), '') <> change->>'comment'
    OR reached > (change->>'reachedAtMost')::int8
    OR NOT EXISTS (
      SELECT FROM pg_sequence
      WHERE seqrelid = id AND seqincrement = step AND seqmin = (change->>'min')::int8 AND seqmax = (change->>'max')::int8)
  THEN
    RAISE SQLSTATE 'TD001';
  END IF;

  IF new_min IS NULL THEN
    EXECUTE format('ALTER SEQUENCE %s MAXVALUE %s', target, new_max);
  ELSE
    -- Applications may route by the remainder of a key, so the sequence keeps its own.
    resume := new_min + mod(mod(reached::numeric - new_min, step) + step, step);
    EXECUTE format('ALTER SEQUENCE %s MINVALUE %s MAXVALUE %s START %s RESTART', target, new_min, new_max, resume);
  END IF;
  EXECUTE format('COMMENT ON SEQUENCE %s IS %L', target, change->>'newComment');
END
$$
