UPDATE pgbench_accounts SET aid = aid + 100000 WHERE aid = 1 + :client_id;
