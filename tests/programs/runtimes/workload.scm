;; JIT code, a conservative collector that stops threads by signal, exceptions through C frames,
;; continuations that copy the C stack, prompts, and callbacks from sort.
(use-modules (ice-9 threads))

(define (deep depth at-bottom)
  (if (zero? depth)
      (at-bottom)
      (let ((held (number->string depth)))
        (+ (deep (- depth 1) at-bottom) (string-length held)))))

(define (collect) (gc) 0)

(define (exception depth)
  (catch 'thrown
    (lambda ()
      (deep depth (lambda ()
                    (sort '(2 1) (lambda (a b) (throw 'thrown (stack-length (make-stack #t))))))))
    (lambda (key frames) frames)))

(define (continuations)
  (let ((again #f) (passes 0))
    (sort '(2 1) (lambda (a b) (call/cc (lambda (k) (set! again k))) (< a b)))
    (set! passes (+ passes 1))
    (if (< passes 5) (again #f) passes)))

(define (prompts)
  (call-with-prompt 'pause
    (lambda () (deep 20 (lambda () (abort-to-prompt 'pause))))
    (lambda (resume) (+ (resume 1) (resume 2)))))

(define (callbacks)
  (list-ref (sort (map (lambda (i) (modulo (* i 7919) 1009)) (iota 200)) (lambda (a b) (< a b)))
            100))

(let run ((rounds (string->number (cadr (command-line)))))
  (when (and (positive? rounds) (not (file-exists? "stop")))
    ;; One thread at a time: Guile 3.0.8 itself crashes when two run this at once.
    (write (list (deep 2000 collect) (apply + (map exception (iota 10))) (continuations)
                 (prompts) (callbacks)
                 (join-thread (call-with-new-thread (lambda () (deep 500 collect))))))
    (newline)
    (force-output)
    (run (- rounds 1))))
