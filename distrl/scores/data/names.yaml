# An agent's spelling in papers and, if it is one of ours, its colour and marker in every report.
# The colours are mostly Okabe and Ito's and Paul Tol's, which colour-blind readers can tell apart.
agents:
  dqn: [DQN, "#555555", s]
  double_dqn: [Double DQN, "#999933", P]
  prioritized_dqn: [Prioritized DQN, "#56b4e9", X]
  munchausen_dqn: [Munchausen DQN, "#8c510a", p]
  c51: [C51, "#0072b2", o]
  s51: [S51, "#88ccee", h]
  hl_gauss: [HL-Gauss, "#44aa99", d]
  qr_dqn: [QR-DQN]
  qr_dqn_0: [QR-DQN-0, "#7fbf3f", "<"]
  qr_dqn_1: [QR-DQN-1, "#009e73", "^"]
  er_dqn: [ER-DQN, "#d55e00", D]
  er_dqn_naive: [ER-DQN Naive, "#e69f00", v]
  er_dqn_closed_form: [ER-DQN closed form, "#882255", ">"]
  iqn: [IQN, "#cc79a7", p]
  fqf: [FQF, "#aa4499", P]
  rainbow: [Rainbow, "#332288", "*"]
  der: [DER, "#117733", o]
  der_dopamine: [Dopamine DER, "#b8860b", h]
  drq: [DrQ, "#cc6677", s]
  spr: [SPR, "#6699cc", "^"]
  bbf: [BBF, "#661100", D]
  btr: [BTR, "#000000", X]
  pqn: [PQN, "#ee3377", d]
  simple: [SimPLe]
  otr: [OTR]
  curl: [CURL]
  drq_eps: [DrQ(ε)]
  bbf_rr2: [BBF RR2]
  bbf_rr8: [BBF RR8]
  dqn_adam_mse: [DQN Adam+MSE]
  dopamine_qr_dqn: [Dopamine QR-DQN]
  dopamine_iqn: [Dopamine IQN]
  dopamine_rainbow: [Dopamine Rainbow]
# The titles that are not just a game's name in capitals.
games:
  hero: H.E.R.O.
  jamesbond: James Bond
  kung_fu_master: Kung-Fu Master
  montezuma_revenge: Montezuma’s Revenge
  ms_pacman: Ms. Pac-Man
  qbert: Q*bert
  riverraid: River Raid
  up_n_down: Up’n Down
  wizard_of_wor: Wizard of Wor
  yars_revenge: Yars’ Revenge
