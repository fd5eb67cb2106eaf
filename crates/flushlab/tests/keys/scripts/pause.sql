\sleep :pause us
SELECT 1;
