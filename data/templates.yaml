# Classic templates for dx/dt = -x + A*y + B*u + z. An object's pixels are on, at +1, and * is correlation.
# A lone number is the centre of a 3x3 of zeros. The format is described in docs/cellular.md.
#
# The weights are those of the CNN template library (Roska, Kék, Nemes, Zarándy and Szolgay), under the name in
# brackets. Each initial state and boundary is one with which the template does what its description says, border
# included; for several, that is a boundary of -1 where the original has 0.
format: 1
templates:
  - name: edges
    description: Object pixels that touch the background (EDGE)
    A: 1
    B: [[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]]
    z: -1
    x0: 0
    boundary: zero-flux

  - name: grey-edges
    description: Edges of a grey image, on their brighter side (EDGEGRAY)
    A: 2
    B: [[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]]
    z: -0.5
    x0: 0
    boundary: zero-flux

  - name: corners
    description: Pixels that are on, with at most three neighbours on (CORNER)
    A: 1
    B: [[-1, -1, -1], [-1, 4, -1], [-1, -1, -1]]
    z: -5
    x0: 0
    boundary: -1

  - name: threshold
    description: Grey values above 0.4, that is, above -z (THRES)
    A: 2
    B: 0
    z: -0.4
    x0: input
    boundary: zero-flux

  - name: not
    description: The negative of a binary image (LOGNOT)
    A: 1
    B: -2
    z: 0
    x0: 0
    boundary: zero-flux

  - name: and
    description: On in both the input and x0 (LOGAND)
    A: 2
    B: 1
    z: -1
    x0: required
    boundary: zero-flux

  - name: or
    description: On in the input or in x0 (LOGOR)
    A: 2
    B: 1
    z: 1
    x0: required
    boundary: zero-flux

  - name: and-not
    description: On in x0 and off in the input (LOGDIF)
    A: 2
    B: -1
    z: -1
    x0: required
    boundary: zero-flux

  - name: or-not
    description: On in x0 or off in the input (LOGORN)
    A: 2
    B: -1
    z: 1
    x0: required
    boundary: zero-flux

  - name: erode
    description: Erosion by a 3x3 cross (EROSION)
    A: 0
    B: [[0, 1, 0], [1, 1, 1], [0, 1, 0]]
    z: -4
    x0: 0
    boundary: -1

  - name: dilate
    description: Dilation by a 3x3 cross (DILATION)
    A: 0
    B: [[0, 1, 0], [1, 1, 1], [0, 1, 0]]
    z: 4
    x0: 0
    boundary: -1

  - name: shift-right
    description: The image moved one pixel to the right (SHIFTE)
    A: 2
    B: [[0, 0, 0], [1, 0, 0], [0, 0, 0]]
    z: 0
    x0: 0
    boundary: zero-flux

  - name: isolated-pixels
    description: Objects of a single pixel (FIGDEL)
    A: 1
    B: [[-1, -1, -1], [-1, 1, -1], [-1, -1, -1]]
    z: -8
    x0: 0
    boundary: -1

  - name: remove-isolated-pixels
    description: Objects of more than one pixel (FIGEXTR)
    A: 1
    B: [[1, 1, 1], [1, 8, 1], [1, 1, 1]]
    z: -1
    x0: 0
    boundary: -1

  - name: junctions
    description: Pixels that are on, with at least three neighbours on (JUNCTION)
    A: 1
    B: [[1, 1, 1], [1, 6, 1], [1, 1, 1]]
    z: -3
    x0: 0
    boundary: zero-flux

  - name: remove-vertical-lines
    description: Object pixels with background above and below (DELVERT1)
    A: 1
    B: [[0, -1, 0], [0, 1, 0], [0, -1, 0]]
    z: -2
    x0: 0
    boundary: -1

  - name: remove-diagonal-lines
    description: Object pixels whose four diagonal neighbours are off (DELDIAG1)
    A: 1
    B: [[-1, 0, -1], [0, 1, 0], [-1, 0, -1]]
    z: -4
    x0: 0
    boundary: -1

  - name: rising-diagonals
    description: Pixels inside a thin line that rises to the right (DIAG1LIU)
    A: 1
    B: [[-1, 0, 1], [0, 1, 0], [1, 0, -1]]
    z: -4
    x0: 0
    boundary: -1

  - name: bottom-edges
    description: Object pixels above three that are off (LSE)
    A: 1
    B: [[0, 0, 0], [0, 1, 0], [-1, -1, -1]]
    z: -3
    x0: 0
    boundary: -1

  - name: match-pattern
    description: Places that match B, where 1 is on, -1 off and 0 either (MATCH)
    A: 1
    B: [[1, -1, 1], [0, 1, 0], [1, -1, 1]]
    z: -6.5
    x0: 0
    boundary: -1

  - name: right-edges
    description: The right end of each horizontal run of two pixels or more (RIGHTCON)
    A: 1
    B: [[0, 0, 0], [1, 1, -1], [0, 0, 0]]
    z: -2
    x0: input
    boundary: -1

  - name: peel-left
    description: Objects less their leftmost pixel in each row (PEELHOR)
    A: 1
    B: [[0, 0, 0], [1, 1, 0], [0, 0, 0]]
    z: -1
    x0: input
    boundary: zero-flux

  - name: horizontal-lines
    description: Horizontal runs of two pixels or more (HORLINE)
    A: [[0, 0, 0], [1, 2, 1], [0, 0, 0]]
    B: [[0, 0, 0], [1, 2, 1], [0, 0, 0]]
    z: -1
    x0: input
    boundary: -1

  - name: low-pass
    description: A grey image under a 3x3 binomial blur (LOWPASS)
    A: 0
    B: [[0.0625, 0.125, 0.0625], [0.125, 0.25, 0.125], [0.0625, 0.125, 0.0625]]
    z: 0
    x0: 0
    boundary: zero-flux

  - name: fill-holes
    description: Objects with their holes filled (HOLE)
    A: [[0, 1, 0], [1, 3, 1], [0, 1, 0]]
    B: 4
    z: -1
    x0: 1
    boundary: -1

  - name: recall
    description: The objects that hold a marker; x0 is the markers, within the objects (RECALL)
    A: [[0.5, 0.5, 0.5], [0.5, 4, 0.5], [0.5, 0.5, 0.5]]
    B: 4
    z: 2.5
    x0: required
    boundary: zero-flux

  - name: reconstruct
    description: The same as recall, and sooner (FIGREC)
    A: [[0.5, 0.5, 0.5], [0.5, 4, 0.5], [0.5, 0.5, 0.5]]
    B: 4
    z: 3
    x0: required
    boundary: -1

  - name: remove-marked
    description: The 4-connected objects that x0 leaves whole; x0 is the input with markers erased (CONNECTI)
    A: [[0, 0.5, 0], [0.5, 3, 0.5], [0, 0.5, 0]]
    B: [[0, -0.5, 0], [-0.5, 3, -0.5], [0, -0.5, 0]]
    z: -4.5
    x0: required
    boundary: -1

  - name: shadow-left
    description: Objects with the shadow of a light on the right (SHADOW)
    A: [[0, 0, 0], [0, 2, 2], [0, 0, 0]]
    B: 2
    z: 0
    x0: 1
    boundary: -1

  - name: fill-columns
    description: Every column that holds part of an object (SHADSIM)
    A: [[0, 1, 0], [0, 2, 0], [0, 1, 0]]
    B: 0
    z: 2
    x0: input
    boundary: zero-flux

  - name: count-runs-in-rows
    description: A dot at the right for each run of object pixels in a row (CCD_HOR)
    A: [[0, 0, 0], [1, 2, -1], [0, 0, 0]]
    B: 0
    z: 0
    x0: input
    boundary: -1

  - name: count-runs-in-columns
    description: A dot at the bottom for each run in a column (CCD_VERT)
    A: [[0, 1, 0], [0, 2, 0], [0, -1, 0]]
    B: 0
    z: 0
    x0: input
    boundary: -1

  - name: count-runs-in-diagonals
    description: A dot at the lower right for each run in a falling diagonal (CCD_DIAG)
    A: [[1, 0, 0], [0, 2, 0], [0, 0, -1]]
    B: 0
    z: 0
    x0: input
    boundary: -1

  - name: fill-concavities
    description: Objects grown until no background pixel has four neighbours on (HOLLOW)
    A: [[0.5, 0.5, 0.5], [0.5, 2, 0.5], [0.5, 0.5, 0.5]]
    B: 2
    z: 3.25
    x0: input
    boundary: -1

  - name: masked-erase
    description: Each run of x0 erased from the left, up to the first pixel that is on in the input (ERASMASK)
    A: [[0, 0, 0], [1.5, 3, 0], [0, 0, 0]]
    B: 1.5
    z: -1.5
    x0: required
    boundary: -1

  - name: grey-contours
    description: Pixels that differ by more than 0.18 from at least five neighbours (CONTOUR)
    A: 2
    B: 0
    z: 0.7
    differences:
      - weights: [[1, 1, 1], [1, 0, 1], [1, 1, 1]]
        function: {points: [[-0.18, 0.5], [-0.18, -1], [-0.18, -1], [0.18, -1], [0.18, -1], [0.18, 0.5]]}
        neighbour: input
    x0: 0
    boundary: zero-flux

  - name: gradient-threshold
    description: Pixels whose absolute differences from their neighbours add up to more than 1.8 (GRADT)
    A: 2
    B: 0
    z: -1.8
    differences:
      - weights: [[1, 1, 1], [1, 0, 1], [1, 1, 1]]
        function: {points: [[-1, 1], [0, 0], [1, 1]], extend: true}
        neighbour: input
    x0: 0
    boundary: zero-flux

  - name: global-maximum
    description: The largest grey value, everywhere (GLOBMAX)
    A: 1
    B: 0
    z: 0
    differences:
      - weights: [[1, 1, 1], [1, 0, 1], [1, 1, 1]]
        function: {points: [[-1, 0], [0, 0], [1, 0.125]], extend: true}
        neighbour: output
    x0: input
    boundary: zero-flux
