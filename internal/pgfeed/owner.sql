-- What tells a database from its copies. A restore from a dump has another system identifier or
-- database OID, and a promoted replica has another timeline. The timeline is read from the name of
-- the current WAL file, because pg_control_checkpoint shows the old one until the next checkpoint.
CASE WHEN NOT pg_is_in_recovery() THEN concat_ws('/',
  (SELECT system_identifier FROM pg_control_system()),
  left(pg_walfile_name(pg_current_wal_lsn()), 8),
  (SELECT oid FROM pg_database WHERE datname = current_database()))
END
