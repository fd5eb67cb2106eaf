-- One long transaction with :savepoints sub-transactions, from 56 to 72. Each writes, and so takes an id.
BEGIN;
SAVEPOINT step; INSERT INTO journal VALUES (1);
SAVEPOINT step; INSERT INTO journal VALUES (2);
SAVEPOINT step; INSERT INTO journal VALUES (3);
SAVEPOINT step; INSERT INTO journal VALUES (4);
SAVEPOINT step; INSERT INTO journal VALUES (5);
SAVEPOINT step; INSERT INTO journal VALUES (6);
SAVEPOINT step; INSERT INTO journal VALUES (7);
SAVEPOINT step; INSERT INTO journal VALUES (8);
SAVEPOINT step; INSERT INTO journal VALUES (9);
SAVEPOINT step; INSERT INTO journal VALUES (10);
SAVEPOINT step; INSERT INTO journal VALUES (11);
SAVEPOINT step; INSERT INTO journal VALUES (12);
SAVEPOINT step; INSERT INTO journal VALUES (13);
SAVEPOINT step; INSERT INTO journal VALUES (14);
SAVEPOINT step; INSERT INTO journal VALUES (15);
SAVEPOINT step; INSERT INTO journal VALUES (16);
SAVEPOINT step; INSERT INTO journal VALUES (17);
SAVEPOINT step; INSERT INTO journal VALUES (18);
SAVEPOINT step; INSERT INTO journal VALUES (19);
SAVEPOINT step; INSERT INTO journal VALUES (20);
SAVEPOINT step; INSERT INTO journal VALUES (21);
SAVEPOINT step; INSERT INTO journal VALUES (22);
SAVEPOINT step; INSERT INTO journal VALUES (23);
SAVEPOINT step; INSERT INTO journal VALUES (24);
SAVEPOINT step; INSERT INTO journal VALUES (25);
SAVEPOINT step; INSERT INTO journal VALUES (26);
SAVEPOINT step; INSERT INTO journal VALUES (27);
SAVEPOINT step; INSERT INTO journal VALUES (28);
SAVEPOINT step; INSERT INTO journal VALUES (29);
SAVEPOINT step; INSERT INTO journal VALUES (30);
SAVEPOINT step; INSERT INTO journal VALUES (31);
SAVEPOINT step; INSERT INTO journal VALUES (32);
SAVEPOINT step; INSERT INTO journal VALUES (33);
SAVEPOINT step; INSERT INTO journal VALUES (34);
SAVEPOINT step; INSERT INTO journal VALUES (35);
SAVEPOINT step; INSERT INTO journal VALUES (36);
SAVEPOINT step; INSERT INTO journal VALUES (37);
SAVEPOINT step; INSERT INTO journal VALUES (38);
SAVEPOINT step; INSERT INTO journal VALUES (39);
SAVEPOINT step; INSERT INTO journal VALUES (40);
SAVEPOINT step; INSERT INTO journal VALUES (41);
SAVEPOINT step; INSERT INTO journal VALUES (42);
SAVEPOINT step; INSERT INTO journal VALUES (43);
SAVEPOINT step; INSERT INTO journal VALUES (44);
SAVEPOINT step; INSERT INTO journal VALUES (45);
SAVEPOINT step; INSERT INTO journal VALUES (46);
SAVEPOINT step; INSERT INTO journal VALUES (47);
SAVEPOINT step; INSERT INTO journal VALUES (48);
SAVEPOINT step; INSERT INTO journal VALUES (49);
SAVEPOINT step; INSERT INTO journal VALUES (50);
SAVEPOINT step; INSERT INTO journal VALUES (51);
SAVEPOINT step; INSERT INTO journal VALUES (52);
SAVEPOINT step; INSERT INTO journal VALUES (53);
SAVEPOINT step; INSERT INTO journal VALUES (54);
SAVEPOINT step; INSERT INTO journal VALUES (55);
SAVEPOINT step; INSERT INTO journal VALUES (56);
\if :savepoints >= 57
SAVEPOINT step; INSERT INTO journal VALUES (57);
\endif
\if :savepoints >= 58
SAVEPOINT step; INSERT INTO journal VALUES (58);
\endif
\if :savepoints >= 59
SAVEPOINT step; INSERT INTO journal VALUES (59);
\endif
\if :savepoints >= 60
SAVEPOINT step; INSERT INTO journal VALUES (60);
\endif
\if :savepoints >= 61
SAVEPOINT step; INSERT INTO journal VALUES (61);
\endif
\if :savepoints >= 62
SAVEPOINT step; INSERT INTO journal VALUES (62);
\endif
\if :savepoints >= 63
SAVEPOINT step; INSERT INTO journal VALUES (63);
\endif
\if :savepoints >= 64
SAVEPOINT step; INSERT INTO journal VALUES (64);
\endif
\if :savepoints >= 65
SAVEPOINT step; INSERT INTO journal VALUES (65);
\endif
\if :savepoints >= 66
SAVEPOINT step; INSERT INTO journal VALUES (66);
\endif
\if :savepoints >= 67
SAVEPOINT step; INSERT INTO journal VALUES (67);
\endif
\if :savepoints >= 68
SAVEPOINT step; INSERT INTO journal VALUES (68);
\endif
\if :savepoints >= 69
SAVEPOINT step; INSERT INTO journal VALUES (69);
\endif
\if :savepoints >= 70
SAVEPOINT step; INSERT INTO journal VALUES (70);
\endif
\if :savepoints >= 71
SAVEPOINT step; INSERT INTO journal VALUES (71);
\endif
\if :savepoints >= 72
SAVEPOINT step; INSERT INTO journal VALUES (72);
\endif
\sleep 2000 s
COMMIT;
