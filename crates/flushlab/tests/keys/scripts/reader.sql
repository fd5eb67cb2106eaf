SELECT count(*) FROM pgbench_accounts;
\sleep 1 ms
