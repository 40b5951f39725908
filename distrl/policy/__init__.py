"""A network playing games: acting, evaluation, saved policies, calibration and videos."""
