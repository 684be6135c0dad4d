"""The works that a methods paragraph may cite, by the words with which it cites them."""

CHEON = "Cheon, Baek & Paik, 2022"
CONWELL = "Conwell & Alvarez, 2020"
KRIEGESKORTE = "Kriegeskorte, Mur & Bandettini, 2008"
KRIZHEVSKY = "Krizhevsky, Sutskever & Hinton, 2012"
NILI = "Nili et al., 2014"
SCHUETT = "Schütt et al., 2023"
WU = "Wu et al., 2015"
ZAMIR = "Zamir et al., 2018"

REFERENCES = {
    CHEON: "Cheon, Baek & Paik (2022). Invariance of object detection in untrained deep neural "
    "networks. Frontiers in Computational Neuroscience. doi:10.3389/fncom.2022.1030707",
    CONWELL: "Conwell & Alvarez (2020). Deep Orientation.",
    KRIEGESKORTE: "Kriegeskorte, Mur & Bandettini (2008). Representational similarity analysis – "
    "connecting the branches of systems neuroscience. Frontiers in Systems Neuroscience, 2, 4. "
    "doi:10.3389/neuro.06.004.2008",
    KRIZHEVSKY: "Krizhevsky, Sutskever & Hinton (2012). ImageNet classification with deep "
    "convolutional neural networks. Advances in Neural Information Processing Systems, 25.",
    NILI: "Nili, Wingfield, Walther, Su, Marslen-Wilson & Kriegeskorte (2014). A toolbox for "
    "representational similarity analysis. PLoS Computational Biology, 10(4), e1003553. "
    "doi:10.1371/journal.pcbi.1003553",
    SCHUETT: "Schütt, Kipnis, Diedrichsen & Kriegeskorte (2023). Statistical inference on "
    "representational geometries. eLife, 12, e82566. doi:10.7554/eLife.82566",
    WU: "Wu, Song, Khosla, Yu, Zhang, Tang & Xiao (2015). 3D ShapeNets: a deep representation for "
    "volumetric shapes. CVPR. doi:10.1109/CVPR.2015.7298801",
    ZAMIR: "Zamir, Sax, Shen, Guibas, Malik & Savarese (2018). Taskonomy: disentangling task "
    "transfer learning. CVPR.",
}
